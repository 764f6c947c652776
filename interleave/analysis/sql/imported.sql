-- The events that were read from files meet the experiment's pages, so that only its own are sent.

CREATE TEMP VIEW pages AS FROM read_parquet($pages, hive_partitioning = false);
CREATE TEMP TABLE named AS
SELECT by_search, key, min(time) AS served, min(unit) AS owner
FROM (SELECT false AS by_search, id AS key, time, unit FROM pages UNION ALL SELECT true, search_id, time, unit FROM pages)
GROUP BY ALL;

CREATE TEMP TABLE seen AS
SELECT DISTINCT spelling(unit) AS spelled
FROM (SELECT unit FROM pages UNION ALL SELECT unnest([guest, account]) FROM read_parquet($aliases, hive_partitioning = false));

CREATE TEMP TABLE met AS
WITH found AS (
    SELECT given.rowid AS number, given.*, page.key IS NULL AS by_search,
        coalesce(page.served, search.served) AS served,
        coalesce(page.owner, search.owner, IF(of_unit.spelled IS NOT NULL, unit, IF(of_guest.spelled IS NOT NULL, guest, NULL))) AS person,
        IF(item IS NULL, NULL, coalesce(page.key, search.key)) AS page_key,
        coalesce(impression, search_id) IS NOT NULL AS names_page,
        list_contains($guardrails, type) AS is_guardrail
    FROM given
    LEFT JOIN (FROM named WHERE NOT by_search) AS page ON impression = page.key
    LEFT JOIN (FROM named WHERE by_search) AS search ON search_id = search.key
    LEFT JOIN seen AS of_unit ON spelling(unit) = of_unit.spelled
    LEFT JOIN seen AS of_guest ON spelling(guest) = of_guest.spelled
)
SELECT number, file, line, record, several, person, type, item, id, value, by_search, page_key AS key,
    IF(page_key IS NULL, person, NULL) AS unit,
    IF(page_key IS NULL, NULL, position) AS position,
    coalesce(time, served) AS time,
    served,
    CASE WHEN served IS NULL AND names_page AND NOT is_guardrail THEN 'other search'
         WHEN served IS NULL AND (type = 'click' OR coalesce(unit, guest) IS NULL) THEN IF(names_page, 'other search', 'no search')
         WHEN person IS NULL THEN 'other unit'
         WHEN item IS NULL AND (type = 'click' OR NOT is_guardrail) THEN 'no item'
         -- A spreadsheet's count of days would pass for seconds in January 1970.
         WHEN isnan(time) OR time < 1e6 OR coalesce(time, served) IS NULL THEN 'bad time'
         WHEN served IS NULL AND time < (SELECT min(served) FROM named) - $clock_error THEN 'too early'
         WHEN NOT abs(value) <= 1e15 THEN 'bad value'
         WHEN page_key IS NOT NULL AND (position <> floor(position) OR position NOT BETWEEN 0 AND $deepest) THEN 'bad position'
    END AS cause
FROM found;

CREATE TEMP TABLE compared AS
SELECT number, position, several AND type <> 'click' AS in_order, list_position(shown, item) + "offset" AS logged
FROM (
    SELECT unnest([false, true]) AS by_search, unnest([id, search_id]) AS key, "offset", shown
    FROM (SELECT id, search_id, "offset", items_at(page, rankings, pinned)["offset" + 1:] AS shown FROM pages)
)
JOIN (SELECT number, by_search, key, item, position, several, type FROM met WHERE cause IS NULL) USING (by_search, key);

-- An order names one search for all of its items. Those that came from elsewhere follow their own clicks.
UPDATE met SET key = NULL, position = NULL, unit = person
WHERE number IN (SELECT number FROM compared WHERE in_order GROUP BY number HAVING count(logged) = 0);

-- How the events agree with their pages: as they stand, and if their positions count from 0.
WITH events AS (
    SELECT count(logged) > 0 AS shown, any_value(position) AS sent,
        bool_or(logged = position) AS as_given, bool_or(logged = position + 1) AS shifted
    FROM compared
    WHERE logged IS NOT NULL OR NOT in_order
    GROUP BY number
)
SELECT count(*), count(*) FILTER (shown), count(sent) FILTER (shown),
    count(*) FILTER (as_given), count(*) FILTER (shifted), count(*) FILTER (sent = 0)
FROM events;
