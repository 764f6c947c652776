-- Step 3 ends: the credit of each mixed page with events, by metric and pair, under each reading.

CREATE TEMP VIEW worth AS
SELECT place AS page, slots.slot, meeting, lone, answers.* EXCLUDE (slot, team, contested, rank_a, rank_b, rival_a, rival_b)
FROM matched_slots AS slots
JOIN answers ON slots.slot = answers.slot AND slots.team = answers.team AND slots.contested = answers.contested
    {% for rank in ("rank_a", "rank_b", "rival_a", "rival_b") %}AND slots.{{ rank }} IS NOT DISTINCT FROM answers.{{ rank }} {% endfor %};

CREATE TEMP TABLE credits AS
WITH slots AS (
    SELECT earned.*, meeting, failed, moved, sign, coalesce(lone, 0) AS lone,
        {% for rule in bases | map(attribute="rule") | unique if rule not in by_page %}coalesce(by_{{ rule }}, 0) AS by_{{ rule }},{% endfor %}
    FROM earned
    JOIN (FROM touched WHERE mixed) USING (page)
    JOIN scales USING (metric)
    CROSS JOIN range({{ meetings }}) AS meetings(meeting)
    LEFT JOIN worth USING (page, slot, meeting)
),
summed AS (
    SELECT page, metric, meeting, sign,
        {% for reading in bases %}
        -- Credits that cancel must give exactly 0, or rounding error would count as a vote.
        {% if reading.rule in by_page %}any_value(ruled."{{ reading.name }}")
        {% else %}{{ "sign" if reading.rule in by_sign }}(round(sum(slots."{{ reading.name }}" * by_{{ reading.rule }}) * 1e12) / 1e12){% endif %}
            * sign AS "{{ reading.name }}",
        {% endfor %}
        {% for reading in readings if reading.adds %}sum(slots."{{ reading.base }}" * ({{ reading.adds }})) AS "{{ reading.name }} adds",{% endfor %}
    FROM slots
    {% if by_page %}JOIN ruled USING (page, metric, meeting){% endif %}
    WHERE coalesce({% for reading in bases %}slots."{{ reading.name }}", {% endfor %}NULL) IS NOT NULL
    GROUP BY page, metric, meeting, sign
),
-- As `stats.impression_weights`: 1/√k for a unit's k-th page with events. Filters leave these weights as they are.
counted AS (
    SELECT page, metric, {{ "meeting" if multileaved else "pair" }} AS pair, credit,
        -- The other readings are null where they agree with it, as most do on most pages.
        {% for reading in readings[1:] %}
        nullif(coalesce("{{ reading.base }}"{% if reading.adds %} + "{{ reading.name }} adds"{% endif %}, 0), coalesce(credit, 0)) AS "{{ reading.name }}",
        {% endfor %}
        key, unit, unit_number, shown_at AS time, query, lists, context, nth, excluded,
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
