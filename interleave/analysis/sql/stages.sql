-- Each unit's credit on its first, second and later pages, or in the first, second and later weeks.

WITH staged AS (
    {% if scale == "exposure" %}
    SELECT *, stage(nth) AS stage FROM deciding
    {% else %}
    -- Only whole weeks are compared, or a weekend would pass for a fade.
    SELECT *, period(time - $first_day * 86400, 604800) + 1 AS week, stage(week) AS stage FROM deciding WHERE week <= $weeks
    {% endif %}
)
SELECT pair, count(*) AS pages,
    {% for stage in range(5) %}
    for_b(IF(stage = {{ stage }}, credit, 0)) AS b_{{ stage }}, for_either(IF(stage = {{ stage }}, credit, 0)) AS t_{{ stage }},
    {% endfor %}
FROM staged
GROUP BY unit_number, pair;
