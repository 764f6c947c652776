-- Step 1: each event meets the impression that it names. Repeats are dropped later, by person.

CREATE TEMP TABLE joined AS
SELECT events.place AS stored, events.id, type, item, events.time, value, coalesce(position, 0) AS reported, impression,
    page, coalesce(pages.unit, impression, events.unit) AS unit
FROM events
LEFT JOIN (SELECT id, place AS page, unit FROM impressions) AS pages ON impression = pages.id;

CREATE TEMP VIEW named AS SELECT * EXCLUDE (impression) FROM joined WHERE page IS NOT NULL;

-- These name only a unit, or an impression that the log lacks, which then stands in for their unit.
CREATE TEMP VIEW unmatched AS
SELECT stored, false AS is_site, id, type, item, time, value, impression, unit FROM joined WHERE page IS NULL
UNION ALL
-- Of one id, the experiment's own event counts, so the site's come later.
SELECT place + (1::BIGINT << 62), true, id, type, item, time, value, NULL, unit
FROM site_events
WHERE list_contains($types, type);
