-- When the impressions were served, also those after a planned end.

SELECT period(time, 3600), count(*), min(time), max(time) FROM logged ANTI JOIN repeats USING (place) GROUP BY ALL;
