-- The value that earns full credit, or null if nothing was bought. The second serves where all was refunded.
SELECT coalesce(quantile_cont(net, 0.99) FILTER (net > 0), max(highest) FILTER (highest > 0))
FROM (SELECT list_sum(amounts) AS net, list_max(amounts) AS highest FROM outcomes);
