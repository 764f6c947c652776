-- Step 3, continued: every event gets a `status`, and those that count a slot.

{% from "scope.sql" import is_excluded %}

CREATE TEMP VIEW arrived AS
WITH on_pages AS (
    FROM matched_events
    ANTI JOIN repeats ON page = place
    {% if searches %}
    -- An event that names a search has met all its pages. It goes to the last one that showed its item before it.
    QUALIFY row_number() OVER (
        PARTITION BY stored
        ORDER BY position IS NULL, reported <> position, served > time, abs(time - served), page
    ) = 1
    {% endif %}
)
SELECT *, coalesce(alias_of, unit) AS person, time > coalesce(type_closes, $last_close) AS is_late
FROM (SELECT * EXCLUDE (served), false AS is_site FROM on_pages UNION ALL BY NAME FROM unmatched WHERE NOT of_preview)
LEFT JOIN (SELECT unit, person AS alias_of FROM persons) USING (unit)
LEFT JOIN (SELECT type, max(closes) AS type_closes FROM uses GROUP BY type) USING (type);

-- Events of one person with the same id, type and item are one, and the first stored counts. A refund often carries
-- the id of its order, and a placeholder such as "(not set)" is no id.
CREATE TEMP TABLE copied AS
SELECT stored, min(stored) OVER same AS original, count(*) OVER same AS copies,
    -- A sender's retry has the same time, or nearly. A second viewer's click does not.
    count(DISTINCT round(time / 2)) OVER same AS occasions
FROM arrived
SEMI JOIN (
    SELECT hash(id, item) AS alike FROM (SELECT id, item FROM matched_events UNION ALL SELECT id, item FROM unmatched)
    GROUP BY ALL HAVING count(*) > 1
) ON hash(id, item) = alike
WINDOW same AS (
    PARTITION BY person, id, type, item, coalesce(value < 0, false), is_late,
        IF(list_contains($placeholders, spelling(id)), (time, page), NULL)
);

-- A row for each `use` of an event: one type may feed several metrics.
CREATE TEMP TABLE sent AS
SELECT stored, is_site, item, time, value, reported, position, slot, page, unit, person, missing, is_outside,
    use, metric, "window", cap, min_value, guardrail,
    type = 'click' AS is_click,
    -- What an event was meant to be, had its type been spelled as the experiment spells it.
    spelling(type) = 'click' AS meant_click,
    IF(use IS NULL, list_contains($deciding_types, spelling(type)), metric = 0) AS meant_deciding,
    time > coalesce(closes, $last_close) AS is_late,
    coalesce(value < 0 AND NOT guardrail, false) AS is_refund,
    coalesce(copies, 1)::INTEGER AS copies,
    coalesce(occasions, 1)::INTEGER AS occasions
FROM arrived
LEFT JOIN copied USING (stored)
LEFT JOIN uses USING (type)
WHERE stored = coalesce(original, stored);

{% set by_value %}
         WHEN coalesce(cap, min_value) IS NOT NULL AND value IS NULL THEN 'without_value'
         WHEN value < min_value AND NOT is_refund THEN 'below_min_value'
         ELSE 'counted'
{% endset %}

CREATE TEMP VIEW named_events AS
SELECT sent.*, true AS is_named, page IS NOT NULL AND position IS NULL AS unshown, shown_at, key, unit_number, excluded,
    CASE WHEN is_late OR IF(missing, time > $cutoff, shown_at IS NULL) THEN 'after_end'
         WHEN missing THEN 'without_impression'
         WHEN position IS NULL THEN 'on_unshown_items'
         WHEN metric IS NULL THEN 'of_other_types'
         WHEN time > shown_at + "window" AND NOT is_refund THEN 'past_window'
         {{ by_value }} END AS status
FROM sent
LEFT JOIN touched USING (page)
WHERE page IS NOT NULL OR missing;

{% if by_unit %}
CREATE TEMP VIEW unit_events AS FROM sent WHERE page IS NULL AND NOT missing;

CREATE TEMP TABLE earlier AS
FROM named_events SEMI JOIN unit_events USING (person, item) WHERE page IS NOT NULL AND status <> 'after_end';

-- An event follows the first click on its item within the window. The last page that showed the item would favour a
-- ranker, since a click changes what the unit sees next.
CREATE TEMP TABLE followed AS
WITH -- Of clicks with one time, as in one batch, that on the earliest impression is taken.
clicks AS (
    SELECT person, item, time, page, slot, unshown, shown_at
    FROM earlier
    WHERE is_click
    QUALIFY row_number() OVER (PARTITION BY person, item, time, unshown ORDER BY shown_at, key) = 1
),
seen AS (
    SELECT person, min(first_seen) AS first_seen, max(last_seen) AS last_seen
    FROM units
    SEMI JOIN (SELECT DISTINCT spelling(person) AS spelled FROM unit_events) ON spelling(person) = spelled
    GROUP BY person
),
candidates AS (
    SELECT sent.*, first_seen, last_seen,
        first_seen IS NULL AND spelling(sent.person) IN (SELECT spelling(person) FROM seen) AS misspelled,
        CASE WHEN guardrail THEN NULL
             WHEN shown.time <= sent.time THEN shown
             -- These two earn nothing. Doubts read them otherwise.
             WHEN shown.time <= sent.time + $clock_error THEN shown
             WHEN hidden.time <= sent.time THEN hidden END AS click
    FROM unit_events AS sent
    ASOF LEFT JOIN (FROM clicks WHERE NOT unshown) AS shown
        ON sent.person = shown.person AND sent.item = shown.item AND sent.time - "window" <= shown.time
    ASOF LEFT JOIN (FROM clicks WHERE unshown) AS hidden
        ON sent.person = hidden.person AND sent.item = hidden.item AND sent.time - "window" <= hidden.time
    LEFT JOIN seen ON sent.person = seen.person
)
SELECT * EXCLUDE (click, first_seen, last_seen, misspelled) REPLACE (click.page AS page, click.slot AS slot),
    false AS is_named,
    coalesce(click.unshown, false) AS unshown,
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
         {{ by_value }} END AS status
FROM candidates;

-- A refund goes to the purchase before it, however long ago. Without one, it keeps the click that it found.
UPDATE followed
SET page = bought.page, slot = bought.slot, unshown = false, status = 'counted'
FROM (
    SELECT refund.stored, use, purchase.page, purchase.slot
    FROM (FROM followed WHERE is_refund AND NOT is_late) AS refund
    ASOF JOIN (
        SELECT person, item, use, time, page, slot
        FROM (FROM followed UNION ALL BY NAME FROM earlier)
        WHERE status = 'counted' AND page IS NOT NULL AND NOT coalesce(value <= 0, false)
        QUALIFY row_number() OVER (PARTITION BY person, item, use, time ORDER BY is_named, value, key) = 1
    ) AS purchase USING (person, item, use, time)
) AS bought
WHERE followed.stored = bought.stored AND followed.use = bought.use;
{% endif %}

-- An event stays or goes with its page. Only one without a page keeps its unit.
CREATE TEMP TABLE credited_events AS
WITH events AS (
    FROM named_events
    {% if by_unit %}
    UNION ALL BY NAME
    SELECT followed.*, unit_number, excluded
    FROM followed
    LEFT JOIN (FROM touched SEMI JOIN followed USING (page)) USING (page)
    {% endif %}
)
SELECT page, use, metric, slot, time, value, position, reported, copies, occasions, is_click, is_named, is_site,
    meant_click, meant_deciding, unshown, unit_number,
    coalesce(is_outside, false) AS is_outside,
    IF(page IS NULL, unit, NULL) AS unit,
    IF(page IS NULL OR guardrail, person, NULL) AS person,
    IF(NOT events.excluded AND {{ is_excluded(exclusions, "unit") }} AND status <> 'after_end', 'excluded', status) AS status,
    coalesce(
        events.excluded, {{ is_excluded(exclusions, "unit") }} OR (guardrail OR is_named) AND {{ is_excluded(exclusions, "span") }}, false
    ) AS excluded,
    -- Counts take an event once, by the use in which it got furthest.
    {% if shared_types %}row_number() OVER (PARTITION BY stored ORDER BY status <> 'counted', use) = 1{% else %}true{% endif %} AS once,
    {% if capped %}
    coalesce(cap > 0 AND time - lag(time) OVER (PARTITION BY page, use, slot, value, status ORDER BY time) <= $retry_seconds, false)
    {% else %}false{% endif %} AS retried
FROM events;
