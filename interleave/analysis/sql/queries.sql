-- The queries that lead. There may be millions, so this step reads all partitions.

CREATE OR REPLACE TEMP TABLE queries AS
SELECT pair, query, sums(b, t) AS sums, round(sum(2 * b - t), 9) AS net, sum(pages) AS pages
FROM (
    SELECT pair, query, for_b(weight * credit) AS b, for_either(weight * credit) AS t, count(*) AS pages
    FROM selected_credits
    WHERE metric = $metric AND settled AND credit IS NOT NULL AND query <> ''
    GROUP BY unit_number, pair, query
)
GROUP BY pair, query;

SELECT pair, count(*),
    min_by((query, sums), (net, query), $most) FILTER (net < 0),
    min_by((query, sums), (-net, query), $most) FILTER (net > 0)
FROM queries
GROUP BY pair;
