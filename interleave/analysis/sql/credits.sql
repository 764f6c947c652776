-- Step 3 ends: the credit of each mixed page with events, by metric and pair, under each reading.

CREATE TEMP VIEW worth AS
SELECT place AS page, slots.slot, meeting, lone, answers.* EXCLUDE (slot, team, contested, rank_a, rank_b, rival_a, rival_b)
FROM touched_slots AS slots
JOIN answers ON slots.slot = answers.slot AND slots.team = answers.team AND slots.contested = answers.contested
    {% for rank in ("rank_a", "rank_b", "rival_a", "rival_b") %}AND slots.{{ rank }} IS NOT DISTINCT FROM answers.{{ rank }} {% endfor %};

CREATE TEMP TABLE credits AS
WITH slots AS (
    SELECT earned.*, meeting, failed, moved, sign, coalesce(lone, 0) AS lone, worth.* EXCLUDE (page, slot, meeting, lone)
    FROM earned
    JOIN (FROM touched WHERE mixed) USING (page)
    JOIN scales USING (metric)
    CROSS JOIN range({{ meetings }}) AS meetings(meeting)
    LEFT JOIN worth USING (page, slot, meeting)
),
summed AS (
    SELECT page, metric, meeting,
        {% for reading in readings %}
        -- Credits that cancel must give exactly 0, or rounding error would count as a vote.
        {% if reading.rule in by_page %}any_value(ruled."{{ reading.name }}")
        {% else %}{{ "sign" if reading.rule in by_sign }}(round(sum(slots."{{ reading.name }}" * coalesce(by_{{ reading.rule }}, 0)), 12)){% endif %} * sign
        {% if reading.adds %}+ sum(slots."{{ reading.name }}" * ({{ reading.adds }})){% endif %} AS "{{ reading.name }}",
        {% endfor %}
    FROM slots
    {% if by_page %}JOIN ruled USING (page, metric, meeting){% endif %}
    GROUP BY page, metric, meeting, sign
    HAVING coalesce({% for reading in readings %}max(slots."{{ reading.name }}"), {% endfor %}NULL) IS NOT NULL
),
-- As `stats.impression_weights`: 1/√k for a unit's k-th page with events. Filters leave these weights as they are.
counted AS (
    SELECT summed.* EXCLUDE (meeting), {{ "meeting" if multileaved else "pair" }} AS pair,
        key, unit, unit_number, shown_at AS time, query, context, nth, excluded,
        1 + count(IF(excluded, NULL, credit)) OVER earlier AS k,
        {{ "1 + count(credit) OVER earlier" if exclusions else "k" }} AS k_with_excluded
    FROM summed
    JOIN touched USING (page)
    WINDOW earlier AS (
        PARTITION BY unit_number, metric, {{ "meeting" if multileaved else "pair" }}
        ORDER BY shown_at, key ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
)
SELECT * FROM counted JOIN (SELECT unit_number, pages AS unit_pages FROM units) USING (unit_number);
