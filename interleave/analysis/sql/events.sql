-- Step 3, continued: every event gets a `status`, and those that count a slot.

{% from "scope.sql" import is_excluded %}

-- Events of one person with the same id, type and item are one, and the first stored counts. A refund often carries
-- the id of its order, and a placeholder such as "(not set)" is no id.
CREATE TEMP TABLE sent AS
WITH arrived AS (
    SELECT stored, false AS is_site, id, type, item, time, value, reported, position, slot, page, unit, NULL AS impression
    FROM touches
    ANTI JOIN repeats ON page = place
    UNION ALL BY NAME
    FROM unmatched
),
typed AS (
    SELECT arrived.*, coalesce(person, unit) AS person, metric, "window", cap, guardrail,
        time > coalesce(closes, $last_close) AS is_late
    FROM arrived
    LEFT JOIN persons USING (unit)
    LEFT JOIN metrics USING (type)
)
SELECT * EXCLUDE (id, type),
    type = 'click' AS is_click,
    coalesce(value < 0 AND NOT guardrail, false) AS is_refund,
    count(*) OVER same AS copies,
    -- A sender's retry has the same time, or nearly. A second viewer's click does not.
    count(DISTINCT round(time / 2)) OVER same AS occasions
FROM typed
WINDOW same AS (
    PARTITION BY person, id, type, item, coalesce(value < 0, false), is_late,
        IF(list_contains($placeholders, spelling(id)), (time, page), NULL)
)
QUALIFY stored = min(stored) OVER same;

CREATE TEMP TABLE attributed AS
SELECT sent.*,
    position IS NULL AS unshown,
    CASE WHEN is_late OR touched.page IS NULL THEN 'after_end'
         WHEN position IS NULL THEN 'on_unshown_items'
         WHEN metric IS NULL THEN 'of_other_types'
         WHEN time > shown_at + "window" AND NOT is_refund THEN 'past_window'
         WHEN cap > 0 AND value IS NULL THEN 'without_value'
         ELSE 'counted' END AS status,
    true AS is_named, shown_at, key
FROM sent
LEFT JOIN touched USING (page)
WHERE sent.page IS NOT NULL
UNION ALL BY NAME
SELECT *, IF(is_late OR time > $cutoff, 'after_end', 'without_impression') AS status, true AS is_named
FROM sent
WHERE impression IS NOT NULL;

{% if by_unit %}
CREATE TEMP TABLE loose AS FROM sent WHERE page IS NULL AND impression IS NULL;

-- Of clicks with one time, as in one batch, that on the earliest impression is taken.
CREATE TEMP TABLE clicks AS
SELECT person, item, time, page, slot, unshown, shown_at
FROM attributed
SEMI JOIN loose USING (person, item)
WHERE is_click AND page IS NOT NULL AND status <> 'after_end'
QUALIFY row_number() OVER (PARTITION BY person, item, time, unshown ORDER BY shown_at, key) = 1;

-- An event follows the first click on its item within the window. The last page that showed the item would favour a
-- ranker, since a click changes what the unit sees next.
CREATE TEMP TABLE followed AS
WITH seen AS (
    SELECT person, min(time) AS first_seen, max(time) AS last_seen
    FROM pages
    SEMI JOIN (SELECT DISTINCT spelling(person) AS spelled FROM loose) ON spelling(person) = spelled
    GROUP BY person
),
candidates AS (
    SELECT loose.*, first_seen, last_seen,
        first_seen IS NULL AND spelling(loose.person) IN (SELECT spelling(person) FROM seen) AS misspelled,
        CASE WHEN guardrail THEN NULL
             WHEN shown.time <= loose.time THEN shown
             -- These two earn nothing. Doubts read them otherwise.
             WHEN shown.time <= loose.time + $clock_error THEN shown
             WHEN hidden.time <= loose.time THEN hidden END AS click
    FROM loose
    ASOF LEFT JOIN (FROM clicks WHERE NOT unshown) AS shown
        ON loose.person = shown.person AND loose.item = shown.item AND loose.time - "window" <= shown.time
    ASOF LEFT JOIN (FROM clicks WHERE unshown) AS hidden
        ON loose.person = hidden.person AND loose.item = hidden.item AND loose.time - "window" <= hidden.time
    LEFT JOIN seen ON loose.person = seen.person
)
SELECT * EXCLUDE (click, first_seen, last_seen, misspelled) REPLACE (click.page AS page, click.slot AS slot),
    click.unshown AS unshown,
    CASE WHEN is_late THEN 'after_end'
         WHEN metric IS NULL THEN 'of_other_types'
         WHEN misspelled THEN 'of_misspelled_units'
         WHEN click.unshown THEN 'after_unshown_click'
         -- A browser's click is stamped when it arrives, which can be a moment after what it led to.
         WHEN click.time > time AND (click.time > time + $click_delay OR click.shown_at > time) THEN 'before_click'
         WHEN is_site AND first_seen IS NULL THEN 'of_unknown_units'
         WHEN is_site AND click IS NULL AND time < first_seen THEN 'before_first_page'
         WHEN guardrail AND NOT coalesce(time BETWEEN first_seen AND last_seen + "window", false) THEN 'past_window'
         WHEN NOT guardrail AND click IS NULL THEN 'without_click'
         WHEN cap > 0 AND value IS NULL THEN 'without_value'
         ELSE 'counted' END AS status,
    false AS is_named
FROM candidates;

-- A refund goes to the purchase before it, however long ago. Without one, it keeps the click that it found.
UPDATE followed
SET page = bought.page, slot = bought.slot, unshown = false, status = 'counted'
FROM (
    SELECT refund.stored, purchase.page, purchase.slot
    FROM (FROM followed WHERE is_refund AND NOT is_late) AS refund
    ASOF JOIN (
        SELECT person, item, metric, time, page, slot
        FROM (FROM followed UNION ALL BY NAME FROM attributed)
        WHERE status = 'counted' AND page IS NOT NULL AND NOT coalesce(value <= 0, false)
            AND person IN (SELECT person FROM followed WHERE is_refund)
        QUALIFY row_number() OVER (PARTITION BY person, item, metric, time ORDER BY is_named, value, item, key) = 1
    ) AS purchase USING (person, item, metric, time)
) AS bought
WHERE followed.stored = bought.stored;

INSERT INTO attributed BY NAME FROM followed;
{% endif %}

-- An event stays or goes with its page. 
CREATE TEMP TABLE credited_events AS
SELECT page, metric, slot, time, value, position, reported, copies, occasions, is_click, is_named, is_site,
    events.unit, events.person, unit_number,
    coalesce(unshown, false) AS unshown,
    IF(NOT touched.excluded AND by_excluded_unit AND status <> 'after_end', 'excluded', status) AS status,
    coalesce(touched.excluded, by_excluded_unit OR (guardrail OR is_named) AND in_excluded_span, false) AS excluded,
    {% if capped %}
    coalesce(cap > 0 AND time - lag(time) OVER (PARTITION BY page, metric, slot, value, status ORDER BY time) <= $retry_seconds, false)
    {% else %}false{% endif %} AS retried
FROM (
    SELECT *, {{ is_excluded(exclusions, "unit") }} AS by_excluded_unit, {{ is_excluded(exclusions, "span") }} AS in_excluded_span
    FROM attributed
) AS events
LEFT JOIN touched USING (page);

DROP TABLE sent;
DROP TABLE attributed;
