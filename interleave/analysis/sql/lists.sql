-- The few impressions and units that a report names or scores. This step reads all partitions.

-- The latest pages with credit.
SELECT pair, min_by(page, (-time, key), $examples) FROM selected_credits WHERE metric = 0 AND credit <> 0 GROUP BY pair;

-- The first pages that offline metrics are scored on. Those with the lowest keys are uniform, whatever came first.
SELECT place, size FROM selected_pages WHERE arm = 'mixed' AND is_first ORDER BY key LIMIT $uniform_sample;

{% if judged %}
SELECT place, size, row_number() OVER (PARTITION BY query, $challengers[pair + 1] ORDER BY key) AS number
FROM selected_pages
SEMI JOIN judged USING (query)
WHERE arm = 'mixed' AND is_first
QUALIFY number <= $most_per_query
ORDER BY key;
{% endif %}
