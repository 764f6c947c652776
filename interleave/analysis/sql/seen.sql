-- The persons whom the experiment saw, by their spelling. The site's logs also hold others.

CREATE TEMP TABLE seen AS
SELECT DISTINCT spelling(coalesce(person, unit)) AS spelled FROM (SELECT DISTINCT unit FROM impressions) LEFT JOIN persons USING (unit);
