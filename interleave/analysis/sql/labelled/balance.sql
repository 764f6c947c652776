-- For each pair of rankers: how they share the positions of the pages that the question asks for.
WITH sided AS (
    -- A slot is its position, negative for a. `credit` is what a page earns if clicks go by position alone.
    SELECT
        *,
        [n * if(team = '1', 1, -1) FOR team, n IN split(teams, '') IF team <> '-']::SMALLINT[] AS slots,
        coalesce(list_sum([sign(slot) * ($click_rates::DOUBLE[])[abs(slot)] FOR slot IN slots]), 0) AS credit
    FROM duels
),

shown AS NOT MATERIALIZED (
    SELECT
        unit, a, b, slots, credit,
        true
        {% if "unit" in filters %} AND unit = $unit {% endif %}
        {% if "exclude_units" in filters %} AND unit NOT IN (SELECT unnest($exclude_units)) {% endif %}
        {% if "query" in filters %} AND query = $query {% endif %}
        {% if "since" in filters %} AND time >= $since {% endif %}
        {% if "until" in filters %} AND time < $until {% endif %}
        {% for key in selected_keys %} AND coalesce(context_{{ key }}, '') = $value_{{ key }} {% endfor %}
        AS is_selected
    FROM pages JOIN sided USING (labels, named)
),

-- In each position, a unit splits one vote as the teams split its pages.
votes AS (
    SELECT a, b, position, sum(1 - for_b) AS for_a, sum(for_b) AS for_b
    FROM (
        SELECT a, b, abs(slot) AS position, avg((slot > 0)::INTEGER) AS for_b
        FROM (SELECT unit, a, b, unnest(slots) AS slot FROM shown WHERE is_selected)
        GROUP BY unit, a, b, position
    )
    GROUP BY a, b, position
),

-- The fields of `Sums`, from each unit's mean credit.
blind AS (
    SELECT
        a, b,
        [count_if(total > 0), sum(for_b), sum(total), sum(for_b ** 2), sum(for_b * total), sum(total ** 2)] AS sums
    FROM (
        SELECT a, b, avg(if(is_selected, greatest(credit, 0), 0)) AS for_b, avg(if(is_selected, abs(credit), 0)) AS total
        FROM shown
        GROUP BY unit, a, b
    )
    GROUP BY a, b
)

SELECT a, b, list((position, for_a, for_b) ORDER BY position), any_value(sums)
FROM votes JOIN blind USING (a, b)
GROUP BY a, b
ORDER BY a, b;
