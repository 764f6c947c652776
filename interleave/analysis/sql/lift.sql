-- What each unit's searches gave on A's own counterfactual pages, and on B's.
-- Nothing on a later page, not even a failure, can take a search out: whether users go on depends on the ranker.

WITH searches AS (
    SELECT search, unit_number, pair, side, time
    FROM selected_pages
    WHERE is_first AND side IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY unit_number ORDER BY time, key) <= $most_searches
),
gains AS (
    SELECT search, sum(value) AS value, count_if(value > 0) AS events
    FROM selected_pages
    JOIN earned ON place = page
    WHERE metric = $metric
    GROUP BY search
)
SELECT pair,
    {% for name, side in (("a", 0), ("b", 1)) %}
    count_if(side = {{ side }})::DOUBLE AS size_{{ name }},
    sum(IF(side = {{ side }}, coalesce(value, 0), 0))::DOUBLE AS value_{{ name }},
    sum(IF(side = {{ side }}, coalesce(events, 0), 0))::DOUBLE AS events_{{ name }},
    {% endfor %}
FROM searches
LEFT JOIN gains USING (search)
WHERE time <= $settled_until[$metric + 1]
GROUP BY unit_number, pair;
