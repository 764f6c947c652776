-- The queries that lead. There may be millions, so this step reads all partitions.

CREATE OR REPLACE TEMP TABLE queries AS
SELECT pair, query, sums(b, t) AS sums, round(sum(2 * b - t), 9) AS net, greatest(sum(wins), sum(losses)) AS one_sided
FROM (
    SELECT pair, query, for_b(weight * credit) AS b, for_either(weight * credit) AS t,
        count_if(credit > 0) AS wins, count_if(credit < 0) AS losses
    FROM asked_credits
    WHERE metric = $metric AND settled AND credit IS NOT NULL AND query <> ''
    GROUP BY unit_number, pair, query
)
GROUP BY pair, query;

SELECT pair, count(*),
    min_by((query, sums), (net, query), $most) FILTER (net < 0),
    min_by((query, sums), (-net, query), $most) FILTER (net > 0)
FROM queries
GROUP BY pair;

-- People leave many pages without a click, and click both ways. A script does neither.
WITH candidates AS (FROM queries WHERE one_sided >= $fewest_scripted),
shown AS (
    SELECT query, pair, count(*) AS pages
    FROM asked_pages
    SEMI JOIN candidates USING (query)
    WHERE arm = 'mixed'
    GROUP BY ALL
)
SELECT candidates.pair, query, sums, pages
FROM candidates
JOIN shown USING (query{{ ", pair" if not multileaved }})
WHERE one_sided >= $scripted_share * pages
ORDER BY pages DESC, query;
