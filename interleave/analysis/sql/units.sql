-- An export's table `units`. The preference is the sum of `credit_for_b` over that of `credit_total`.

SELECT unit, $types[metric + 1] AS metric, $rankers_a[pair + 1] AS ranker_a, $rankers_b[pair + 1] AS ranker_b,
    count(*) AS impressions_with_events,
    for_b(weight * credit) AS credit_for_b, for_either(weight * credit) AS credit_total
FROM selected_credits
WHERE metric < $metrics AND settled AND credit IS NOT NULL
GROUP BY ALL
ORDER BY ALL;
