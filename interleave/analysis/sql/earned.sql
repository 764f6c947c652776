-- Step 3, continued: what each slot's events come to, under each reading. A slot counts once, or by its capped value.

-- Null without an event that earns, since a refund only ever takes credit back. Rounding must not leave a remainder.
CREATE TEMP MACRO slot_value(paid, refunded, cap) AS
    CASE WHEN paid IS NULL THEN NULL
         WHEN refunded > 0 AND paid - refunded <= 1e-9 * (paid + refunded) THEN 0
         WHEN cap > 0 THEN least(1, (paid - refunded) / cap)
         ELSE 1 END;

{% set conditions = bases | map(attribute="events") | unique | list %}

CREATE TEMP TABLE earned AS
WITH events AS (
    -- Only a doubt lets an event without a value earn.
    SELECT *, coalesce(value, IF(status = 'without_value', $caps[metric + 1], NULL), 0) AS amount, status = 'counted' AS counted
    FROM credited_events
    WHERE page IS NOT NULL AND metric < $metrics AND status NOT IN ('after_end', 'excluded')
    {% if engagement %}
    -- Clicks follow the last metric, for the check that wants them beside it.
    UNION ALL BY NAME
    SELECT * REPLACE ($metrics AS metric, NULL AS use, 'counted' AS status), 0 AS amount, true AS counted
    FROM credited_events
    WHERE once AND is_click AND position > 0 AND status <> 'after_end'
    {% endif %}
),
amounts AS (
    SELECT page, metric, slot, coalesce(share, 1) AS share, cap, power,
        min(IF(counted, time, NULL)) AS time,
        {% for events in conditions %}
        {% set paid = "IF((%s) AND amount >= 0, amount, NULL)" % events %}
        {% if highest %}IF(highest, max({{ paid }}), sum({{ paid }})){% else %}sum({{ paid }}){% endif %} AS paid_{{ loop.index0 }},
        sum(IF(amount < 0 AND ({{ events }}), -amount, 0)) AS refunded_{{ loop.index0 }},
        {% endfor %}
        {% for reading in bases if reading.weight %}{{ reading.weight }} AS "{{ reading.name }}",{% endfor %}
    FROM events
    JOIN (SELECT page, shown_at, query, context, confirmed, moved, failed, clicked_again FROM touched) USING (page)
    JOIN scales USING (metric)
    LEFT JOIN (SELECT use, share FROM uses) USING (use)
    GROUP BY page, metric, slot, use, share, cap, highest, power
),
by_type AS (
    SELECT page, metric, slot, share, time, paid_0 - refunded_0 AS net, value_0 AS value,
        {% for reading in bases %}
        value_{{ conditions.index(reading.events) }} {{ "** power" if transformed and reading.transformed }}
            {% if reading.weight %} * "{{ reading.name }}"{% endif %} AS "{{ reading.name }}",
        {% endfor %}
    FROM (
        SELECT *, {% for at in range(conditions | length) %}slot_value(paid_{{ at }}, refunded_{{ at }}, cap) AS value_{{ at }},{% endfor %}
        FROM amounts
    )
)
{% if weighted %}
-- A metric over several types adds up their weights, each once.
SELECT page, metric, slot, min(time) AS time, sum(net) AS net, sum(share * value) AS value,
    {% for reading in bases %}sum(share * "{{ reading.name }}") AS "{{ reading.name }}",{% endfor %}
FROM by_type
GROUP BY page, metric, slot;
{% else %}
SELECT * EXCLUDE (share) FROM by_type;
{% endif %}

UPDATE credited_events AS events
SET status = 'without_purchase'
FROM (FROM earned WHERE value IS NULL AND time IS NOT NULL) AS empty
WHERE events.page = empty.page AND events.metric = empty.metric AND events.slot = empty.slot AND status = 'counted';

-- A slot rule is asked once about each kind of slot.
SELECT DISTINCT slot, team, contested, rank_a, rank_b, rival_a, rival_b FROM matched_slots;
