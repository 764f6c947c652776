-- Step 3, continued: the impressions within the plan, in the order in which each unit saw them.

{% from "scope.sql" import is_excluded %}

CREATE TEMP TABLE pages AS
WITH planned AS (
    SELECT *, key_of(id) AS key
    FROM visits
    ANTI JOIN repeats USING (place)
    WHERE time < $cutoff OR time = $cutoff AND key <= $last_key
),
numbered AS (
    SELECT *,
        row_number() OVER seen AS nth,
        first_value(place) OVER seen AS unit_number,
        period(time, 86400) IS DISTINCT FROM period(lag(time) OVER seen, 86400) AS opens_day
    FROM planned
    WINDOW seen AS (PARTITION BY unit ORDER BY time, key)
)
SELECT place, key, unit, unit_number, coalesce(person, unit) AS person, time, query, context, arm, pair, is_first, nth,
    supply, size, contested,
    -- A unit has one vote a day for each position: the team there on its first page.
    IF(opens_day, exposure, NULL) AS votes,
    {% if whole_pages %}
    -- A search belongs to its first page, and counts only if a coin picked that page.
    TRY_CAST(exposure AS TINYINT) AS side,
    md5_number(IF(is_first, id, regexp_replace(id, '-[0-9]+$', '-0'))) AS search,
    {% endif %}
    original IS NOT NULL AS differs,
    {{ is_excluded(exclusions) }} AS excluded
FROM numbered
LEFT JOIN persons USING (unit)
LEFT JOIN (SELECT DISTINCT original FROM repeats WHERE differs AND time < $cutoff) ON place = original;

-- The pages that events name, with what those events show of them.
CREATE TEMP TABLE touched AS
WITH seen AS (
    SELECT page AS place,
        bool_or(time <= $checks_close AND reported > 0 AND reported <> position) AS moved,
        bool_or(time <= $checks_close AND reported = position) AS matched
    FROM touches
    GROUP BY page
)
SELECT place AS page, key, unit, unit_number, person, time AS shown_at, query, context, arm, pair, nth, excluded,
    contains(supply, '3') AS failed,
    coalesce(moved, false) AS moved,
    ($trust_positions OR coalesce(matched, false)) AND NOT coalesce(moved, false) AS confirmed
FROM pages
JOIN seen USING (place);
