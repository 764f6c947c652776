-- Step 4, continued: sums over units, under each reading and over time.

WITH units AS (
    SELECT metric, pair,
        for_b(weight * credit) AS b_provisional, for_either(weight * credit) AS t_provisional,
        {% for reading in readings %}
        {% set credit = 'IF(settled AND NOT (%s), weight * coalesce("%s", credit), 0)' % (reading.apart or "false", reading.name) %}
        for_b({{ credit }}) AS "b_{{ reading.name }}", for_either({{ credit }}) AS "t_{{ reading.name }}",
        {% endfor %}
    FROM selected_credits
    GROUP BY unit_number, metric, pair
)
-- With each reading, the number of units whose credit it changes.
SELECT metric, pair, sums(b_provisional, t_provisional),
    {% for reading in readings %}
    (sums("b_{{ reading.name }}", "t_{{ reading.name }}"), count_if(abs("t_{{ reading.name }}" - t_credit) > 1e-9)),{% endfor %}
FROM units
GROUP BY ALL;

-- The pages that a reading sets apart are units of their own.
SELECT '', 0, 0, [0.0]::DOUBLE[] WHERE false
{% for reading in readings if reading.apart %}
UNION ALL
SELECT '{{ reading.name }}', metric, pair, sums(greatest(own, 0), abs(own))
FROM (SELECT *, coalesce("{{ reading.name }}", credit, 0) AS own FROM selected_credits WHERE settled AND ({{ reading.apart }}))
GROUP BY ALL
{% endfor %};

SELECT metric, pair, sign(credit), count(*) FROM selected_credits WHERE settled AND credit IS NOT NULL GROUP BY ALL;

CREATE OR REPLACE TEMP TABLE deciding AS
SELECT unit_number, pair, time, nth, weight * credit AS credit
FROM selected_credits
WHERE metric = 0 AND settled AND credit IS NOT NULL;

{% for name, seconds in (("hour", 3600), ("day", 86400)) %}
{{ "UNION ALL" if not loop.first }}
SELECT '{{ name }}', pair, number, sums(b, t)
FROM (
    SELECT pair, period(time, {{ seconds }}) AS number, for_b(credit) AS b, for_either(credit) AS t
    FROM deciding
    GROUP BY unit_number, pair, number
)
GROUP BY ALL
{% endfor %};

-- The sums with and without each look's pages. Their differences add up to the sums at any point in time.
WITH cells AS (
    SELECT unit_number, pair, least(greatest(period(time - $start, $look_seconds), -1), $looks + 1) AS look,
        for_b(credit) AS b, for_either(credit) AS t, count(*) AS pages, min(time) AS first, max(time) AS last
    FROM deciding
    GROUP BY ALL
),
growing AS (
    SELECT *, coalesce(sum(b) OVER earlier, 0) AS b_before, coalesce(sum(t) OVER earlier, 0) AS t_before
    FROM cells
    WINDOW earlier AS (PARTITION BY unit_number, pair ORDER BY look ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
)
SELECT pair, look, sums(b_before + b, t_before + t), sums(b_before, t_before), sum(pages), min(first), max(last)
FROM growing
GROUP BY ALL;
