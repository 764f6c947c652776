-- The records that a client or the service gave up, by cause. A record of them may itself have been sent twice.

{% from "scope.sql" import is_excluded %}

SELECT cause, type, {{ is_excluded(exclusions, "span") }}, sum(impressions), sum(events)
FROM (SELECT DISTINCT ON (id) * FROM drops ORDER BY id, place)
WHERE time <= $last_close
GROUP BY ALL;
