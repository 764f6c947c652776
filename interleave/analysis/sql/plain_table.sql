-- The rows of `slots` or `attributed_events` for one chunk of the log.

WITH pages AS (
    SELECT place, id, unit, time, query, arm, baseline, challenger, "offset", teams, context,
        items_at(page, rankings, pinned) AS items
    FROM chunk
    SEMI JOIN (FROM shown WHERE place BETWEEN $first_place AND $last_place) USING (place)
),
events AS (FROM slot_events WHERE place BETWEEN $first_place AND $last_place),
slots AS (
    {% if table == "slots" %}
    SELECT *, coalesce(scale > 0, false) AS clicked
    FROM (SELECT * EXCLUDE (items), unnest(range("offset" + 1, len(items) + 1)) AS position, unnest(items["offset" + 1:]) AS item FROM pages)
    LEFT JOIN (FROM events WHERE metric = $click_metric AND is_first AND scale > 0) USING (place, position)
    {% else %}
    SELECT *, items[position] AS item FROM pages JOIN events USING (place)
    {% endif %}
)
SELECT unit, id AS impression, time, query, arm, position::INTEGER AS position, item,
    IF(arm = 'mixed', $rankers[1 + {% if multileaved %}TRY_CAST(teams[position] AS INTEGER)
        {% else %}CASE teams[position] WHEN '0' THEN baseline WHEN '1' THEN challenger END{% endif %}], NULL) AS team,
    {% if table == "slots" %}clicked,
    {% else %}$types[metric + 1] AS event, event_time, value, time <= $settled_until[metric + 1] AS settled,{% endif %}
    {% if not multileaved %}
    IF(arm = 'mixed', $rankers[baseline + 1], NULL) AS ranker_a, IF(arm = 'mixed', $rankers[challenger + 1], NULL) AS ranker_b,
    {% endif %}
    {% for meeting in range(meetings) %}IF(is_first, credits[{{ meeting + 1 }}], 0) AS credit_{{ meeting }},{% endfor %}
    {% for key in range(context_keys) %}context[$context_keys[{{ key + 1 }}]] AS context_{{ key }},{% endfor %}
FROM slots
ORDER BY place, position{{ ", event_time, metric" if table != "slots" }};
