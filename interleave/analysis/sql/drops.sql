-- The records that a client or the service gave up, by cause. A record of them may itself have been sent twice.

{% from "scope.sql" import is_excluded %}

SELECT cause, type,
    -- What was refused while only previews ran is a tester's.
    {{ is_excluded(exclusions, "span") }} OR time < $first_page AND time >= (SELECT coalesce(min(time), 'inf') FROM previews) AS excluded,
    sum(impressions), sum(events)
FROM (SELECT DISTINCT ON (id) * FROM drops ORDER BY id, place)
WHERE time <= $last_close
GROUP BY cause, type, excluded;
