-- The records that a client or the service gave up, by cause. A record of them may itself have been sent twice.

{% from "scope.sql" import is_excluded %}

SELECT cause, type,
    {{ is_excluded(exclusions, "span") }}
        -- What was refused while only previews ran is a tester's.
        OR time < $first_page AND time >= (SELECT coalesce(min(time), 'inf') FROM previews)
        -- The site's events are still refused long after an experiment has stopped.
        OR time > $last_page + list_max($windows) AS excluded,
    sum(impressions), sum(events)
FROM (SELECT DISTINCT ON (id) * FROM drops ORDER BY id, place)
WHERE time <= $last_close
GROUP BY cause, type, excluded;
