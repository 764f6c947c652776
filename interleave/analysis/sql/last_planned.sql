-- The first impressions of the hour in which a plan of so many impressions ends.

SELECT time, key
FROM visits
ANTI JOIN repeats USING (place)
WHERE time BETWEEN $first AND $last
ORDER BY ALL
LIMIT $most;
