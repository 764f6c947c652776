-- When the pages that a report is about were served.

SELECT period(time, 3600), count(*), min(time), max(time) FROM selected_pages GROUP BY ALL;
