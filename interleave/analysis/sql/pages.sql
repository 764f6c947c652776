-- Step 3, continued: the impressions within the plan, in the order in which each unit saw them.

{% from "scope.sql" import is_excluded %}

CREATE TEMP TABLE pages AS
WITH planned AS (
    FROM visits
    ANTI JOIN repeats USING (place)
    {% if planned_end %}WHERE time < $cutoff OR time = $cutoff AND key <= $last_key{% endif %}
)
SELECT place, key, unit, time, query, context, arm, pair, is_first, supply, size, contested, lists,
    (row_number() OVER seen)::INTEGER AS nth,
    first_value(place) OVER seen AS unit_number,
    -- A unit has one vote a day for each position: the team there on its first page.
    IF(period(time, 86400) = period(lag(time) OVER seen, 86400), NULL, exposure) AS votes,
    {% if whole_pages %}
    -- A search belongs to its first page, and counts only if a coin picked that page.
    TRY_CAST(exposure AS TINYINT) AS side,
    md5_number(IF(is_first, id, regexp_replace(id, '-[0-9]+$', '-0'))) AS search,
    {% endif %}
    place IN (SELECT original FROM repeats WHERE differs AND time < $cutoff) AS differs,
    {{ is_excluded(exclusions) }} AS excluded
FROM planned
WINDOW seen AS (PARTITION BY unit ORDER BY time, key);

CREATE TEMP TABLE units AS
SELECT units.*, coalesce(person, unit) AS person
FROM (
    SELECT unit_number, any_value(unit) AS unit, count(*) AS pages, min(time) AS first_seen, max(time) AS last_seen
    FROM pages
    GROUP BY unit_number
) AS units
LEFT JOIN persons USING (unit);

-- The pages that events name, with what those events show of them.
CREATE TEMP TABLE touched AS
WITH seen AS (
    SELECT page AS place,
        count(*) FILTER (reported > 0 AND reported <> position AND time <= $checks_close) > 0 AS moved,
        count(*) FILTER (reported = position AND time <= $checks_close) > 0 AS matched,
        {% if capped %}count_if(type = 'click') > count(DISTINCT item) FILTER (type = 'click'){% else %}false{% endif %} AS clicked_again
    FROM matched_events
    GROUP BY page
)
SELECT place AS page, key, unit, unit_number, time AS shown_at, query, context, arm = 'mixed' AS mixed, pair, nth, excluded,
    contains(supply, '3') AS failed, lists, clicked_again, moved, ($trust_positions OR matched) AND NOT moved AS confirmed
FROM pages
JOIN seen USING (place);
