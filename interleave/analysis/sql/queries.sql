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

-- People leave many pages without a click, and click both ways. A script does neither. Units with one page are taken
-- apart from the others, or the people who share its query would hide a script that is a new unit each time.
WITH by_unit AS (
    SELECT pair, query, unit_pages = 1 AS fresh, for_b(weight * credit) AS b, for_either(weight * credit) AS t,
        count_if(credit > 0) AS wins, count_if(credit < 0) AS losses
    FROM selected_credits
    SEMI JOIN (FROM queries WHERE pages >= $fewest_scripted) USING (pair, query)
    WHERE metric = $metric AND settled AND credit IS NOT NULL
    GROUP BY unit_number, pair, query, fresh
),
candidates AS (
    SELECT pair, query, fresh, sums(b, t) AS sums, greatest(sum(wins), sum(losses)) AS one_sided
    FROM by_unit
    GROUP BY pair, query, fresh
    HAVING one_sided >= greatest($fewest_scripted, $scripted_share * sum(wins + losses))
),
shown AS (
    SELECT query, pair, units.pages = 1 AS fresh, count(*) AS pages
    FROM units
    JOIN (FROM selected_pages SEMI JOIN candidates USING (query) WHERE arm = 'mixed') USING (unit_number)
    GROUP BY ALL
)
SELECT candidates.pair, query, sums, pages
FROM candidates
JOIN shown USING (query, fresh{{ ", pair" if not multileaved }})
WHERE one_sided >= $scripted_share * pages
ORDER BY pages DESC, query;
