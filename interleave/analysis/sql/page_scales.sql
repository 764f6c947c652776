-- The pages with events, for a rule that is called once for each.

WITH scaled AS (
    SELECT page AS place, metric, list(slot) AS slots, list(net) AS nets, list(time) AS times,
        [{% for reading in bases if reading.rule in by_page %}list("{{ reading.name }}"), {% endfor %}] AS scales
    FROM earned
    GROUP BY page, metric
)
SELECT * FROM matched_pages JOIN scaled USING (place) WHERE arm = 'mixed';
