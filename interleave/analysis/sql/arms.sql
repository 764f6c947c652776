-- The plain comparison of arms. A unit's value is its number of items with the event, or of guardrail events, or its
-- capped values. A metric counts what has settled. A guardrail is an alarm, and does not wait.

{% from "scope.sql" import segment %}

CREATE OR REPLACE TEMP TABLE arm_units AS
WITH -- Later pages may be the arm's doing, so the first one decides a unit's arm and segment.
firsts AS (FROM selected_pages QUALIFY nth = min(nth) OVER (PARTITION BY unit_number)),
seen AS (
    SELECT person, min(time) AS first_seen, max(time) AS last_seen, arg_min(unit_number, (time, key)) AS first_unit
    FROM selected_pages
    JOIN (SELECT unit_number, person FROM units) USING (unit_number)
    GROUP BY person
),
alarms AS (
    SELECT IF(page IS NULL, first_unit, unit_number) AS unit_number, metric,
        IF($caps[metric + 1] IS NULL, count(*), least(greatest(sum(value) / $caps[metric + 1], -1), 1)) AS value
    FROM credited_events
    JOIN seen USING (person)
    WHERE metric >= $metrics AND status = 'counted' {% if excluding %}AND NOT excluded{% endif %}
        AND IF(page IS NULL, time BETWEEN first_seen AND last_seen + $windows[metric + 1], page IN (SELECT place FROM selected_pages))
    GROUP BY 1, 2
),
gains AS (
    SELECT unit_number, metric, value
    FROM selected_pages
    JOIN earned ON place = page
    WHERE metric < $metrics AND selected_pages.time <= $settled_until[metric + 1]
    UNION ALL
    FROM alarms
),
totals AS (
    SELECT unit_number,
        {% for metric in range(measures) %}
        least(greatest(sum(IF(metric = {{ metric }}, coalesce(value, 0), 0)), -$most_impressions), $most_impressions) AS value_{{ metric }},
        {% endfor %}
    FROM gains
    GROUP BY unit_number
)
SELECT {{ segment(by) if by else "[]::VARCHAR[]" }} AS segment, arm,
    -- The units; and for each metric those that have settled, their values, the squares, and those with any.
    [count(*)::DOUBLE
        {% for metric in range(measures) %},
        {% if metric < metrics %}count_if(time <= $settled_until[{{ metric + 1 }}]){% else %}count(*){% endif %},
        coalesce(sum(value_{{ metric }}), 0), coalesce(sum(value_{{ metric }} ** 2), 0), count(IF(value_{{ metric }} > 0, 1, NULL))
        {% endfor %}] AS terms
FROM firsts
LEFT JOIN totals USING (unit_number)
GROUP BY ALL;
