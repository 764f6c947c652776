-- Step 1: each event meets the impression that it names, or the pages of its search. Repeats are dropped later.

CREATE TEMP TABLE joined AS
WITH sent AS (
    SELECT place AS stored, id, type, item, time, value, coalesce(position, 0)::SMALLINT AS reported, impression, search_id,
        unit AS own_unit, impression IS NULL AND search_id IS NOT NULL AS by_search
    FROM events
),
met AS (
    SELECT sent.*, page, unit, served
    FROM (SELECT id AS impression, place AS page, unit, time AS served FROM impressions)
    RIGHT JOIN sent USING (impression)
    {% if searches %}
    WHERE NOT by_search
    UNION ALL
    SELECT sent.*, page, unit, served
    FROM (SELECT search_id, place AS page, unit, time AS served FROM impressions)
    RIGHT JOIN sent USING (search_id)
    WHERE by_search
    {% endif %}
)
-- Where the log lacks the impression or the search, that stands in for the unit.
SELECT stored, id, type, item, time, value, reported, by_search, page, served,
    coalesce(unit, impression, search_id, own_unit) AS unit,
    page IS NULL AND coalesce(impression, search_id) IS NOT NULL AS missing
FROM met;

CREATE TEMP VIEW named AS FROM joined WHERE page IS NOT NULL;

CREATE TEMP VIEW unmatched AS
SELECT stored, false AS is_site, id, type, item, time, value, unit, missing, by_search FROM joined WHERE page IS NULL
UNION ALL
-- Of one id, the experiment's own event counts, so the site's come later.
SELECT place + (1::BIGINT << 62), true, id, type, item, time, value, unit, false, false
FROM site_events
WHERE list_contains($event_types, type);
