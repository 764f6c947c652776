-- The page of segments that was asked for, of one pair or of the arms. There may be millions, so this step reads all
-- partitions. `among` counts the segments that share the error rate, and `found` those that the search leaves.

{% from "scope.sql" import segment %}

WITH segments AS (
    {% if of_arms %}
    SELECT segment, map(list(arm), list(terms)) AS sums, sum(terms[1]) AS units, 0 AS net
    FROM arm_units
    GROUP BY segment
    {% else %}
    SELECT segment, sums(b, t) AS sums, count_if(t > 0) AS units, round(sum(2 * b - t), 9) AS net
    FROM (
        SELECT {{ segment(by) }} AS segment, for_b(weight * credit) AS b, for_either(weight * credit) AS t
        FROM selected_credits
        WHERE metric = $metric AND pair = $pair AND settled AND credit IS NOT NULL
        GROUP BY unit_number, segment
    )
    GROUP BY segment
    {% endif %}
),
found AS (FROM segments WHERE $search = '' OR contains(lower(array_to_string(segment, ' / ')), lower($search)))
SELECT (SELECT count(*) FROM segments) AS among, (SELECT count(*) FROM found) AS found, list((segment, sums) ORDER BY score, segment)
FROM (
    SELECT segment, sums, {{ {"units": "-units", "label": "0", "for_a": "net", "for_b": "-net"}[sort] }} AS score
    FROM found
    ORDER BY score, segment
    LIMIT $limit OFFSET $offset
);
