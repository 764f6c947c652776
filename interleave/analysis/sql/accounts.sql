-- What step 3 tells of the whole log, whatever a report is asked.

-- Every event that was stored has one cause here.
SELECT IF(excluded AND status <> 'after_end', 'excluded', status), count(*), sum(copies - 1)
FROM credited_events
WHERE once AND (NOT is_site OR status NOT IN ('of_unknown_units', 'after_end'))
GROUP BY ALL
UNION ALL
SELECT 'of_previews', count(*), 0 FROM unmatched WHERE of_preview;

-- By the hour: events, and the pages that have some or show a fault.
SELECT 'events', period(time, 3600), count(*), min(time), max(time) FROM credited_events GROUP BY ALL
UNION ALL
SELECT 'strangers', period(time, 3600), sum(copies), min(time), max(time)
FROM credited_events WHERE once AND status = 'of_unknown_units' GROUP BY ALL
UNION ALL
SELECT kind, period(time, 3600), count(*), min(time), max(time)
FROM (
    SELECT 'pages' AS kind, time, excluded FROM pages
    UNION ALL SELECT 'differing_pages', time, excluded FROM pages WHERE differs
    UNION ALL SELECT 'positions', shown_at, excluded FROM touched WHERE moved
    UNION ALL SELECT 'unshown_items', shown_at, excluded FROM touched SEMI JOIN (FROM credited_events WHERE unshown) USING (page)
    UNION ALL SELECT 'answered', shown_at, excluded FROM touched SEMI JOIN (FROM earned WHERE metric = 0 AND value IS NOT NULL) USING (page)
)
WHERE NOT excluded
GROUP BY ALL;

SELECT (SELECT count(*) FROM pages), count_if(status = 'counted' AND metric = 0), count_if(is_click AND once),
    count_if(status = 'counted' AND metric = 0 AND retried), count_if(metric = 0 AND value > $caps[1] / 2)
FROM credited_events
WHERE NOT excluded;

SELECT DISTINCT unnest(json_keys(context)) AS name FROM (SELECT DISTINCT context FROM pages) ORDER BY name LIMIT $most_keys + 1;

SELECT account, count(*) FROM units JOIN shared ON guest = unit GROUP BY ALL;
