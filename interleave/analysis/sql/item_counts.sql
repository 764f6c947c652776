-- A row for each query and item that was shown often enough. No file of judgments can hold one that is not `named`.

SELECT query, item, searches, cells, regexp_matches(query, '[^\s\pZ]') AND regexp_matches(item, '[^\s\pZ]') AS named
FROM (
    SELECT query_number, item, list(struct_pack(ranks, position, shown, clicks)) AS cells
    FROM cells
    GROUP BY query_number, item
    HAVING sum(shown) >= $fewest_impressions
)
JOIN frequencies USING (query_number)
ORDER BY query, item;
