-- The units with most pages.

SELECT unit, count(*) AS held
FROM selected_pages
SEMI JOIN (FROM units WHERE pages >= $many_pages) USING (unit_number)
GROUP BY unit
ORDER BY held DESC, unit
LIMIT 10;
