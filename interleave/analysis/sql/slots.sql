-- Step 2, continued: all that needs a page's rankings. `unread` are the files that are new, or have new events.

CREATE TEMP MACRO supply(length, longest) AS  -- an index in `SUPPLY`
    CASE WHEN length IS NULL THEN '3' WHEN length = longest THEN '0' WHEN length > 0 THEN '1' ELSE '2' END;

CREATE TEMP TABLE opened AS
WITH pages AS (
    SELECT *,
        list_contains($new_files, file_of(place)) AS is_new,
        items_at(page, rankings, pinned) AS items,
        {% for side in sides %}
        len(rankings[{{ side }}]) AS length_{{ side }},
        -- Rankings that are logged whole are only short where they do not fill the page.
        IF($deep AND length_{{ side }} > len(page), len(page), length_{{ side }}) AS supplied_{{ side }},
        {% endfor %}
        -- Two indexes can stand for one item, though the project's own mixers always give the same.
        CASE WHEN page = rivals THEN items ELSE items_at(rivals, rankings, pinned) END AS rival_items
    FROM unread
    LEFT JOIN sought USING (place)
    WHERE item IS NOT NULL OR list_contains($new_files, file_of(place))
),
placed AS (
    SELECT *,
        IF(list_position(items, item) > "offset", list_position(items, item), NULL) AS position,
        -- An item that was not shown gets the slot at the position that its event reports.
        coalesce(position, IF(reported > "offset" AND reported <= len(page), reported, NULL)) AS slot
    FROM pages
)
SELECT place, is_new, item, reported, position, slot,
    {% for side in sides %}
    supply(supplied_{{ side }}, greatest({% for each in sides %}supplied_{{ each }}, {% endfor %}0)) ||
    {% endfor %} '' AS supply,
    {% for side in sides %}coalesce(length_{{ side }}, 1) + {% endfor %}0 AS size,
    items <> rival_items {% if multileaved %}OR regexp_matches(teams, '[0-9]'){% endif %} AS contested,
    -- It only tells whether two copies of one impression differ.
    (hash(rankings, items) & 65535)::USMALLINT AS fingerprint,
    -- The teams of the first positions, where fair coins would share them evenly.
    {% if whole_pages %}
    IF(length_1 + length_2 IS NULL, '', coalesce(shown_by::VARCHAR, ''))
    {% elif multileaved %}
    left(teams, least({% for side in sides %}coalesce(length_{{ side }}, 0), {% endfor %}$exposure_positions))
    {% elif even_teams %}
    left(teams, $exposure_positions)
    {% else %}
    {% for at in positions %}IF(items[{{ at }}] <> rival_items[{{ at }}], teams[{{ at }}], '-') || {% endfor %}''
    {% endif %} AS exposure,
    {% if not multileaved %}
    -- The fields of a `Slot`, and `Duel.lone_filler`. A test holds them equal.
    CASE teams[slot] WHEN '0' THEN -1 WHEN '1' THEN 1 ELSE 0 END AS team,
    items[slot] <> rival_items[slot] AS slot_contested,
    list_position(rankings[1], items[slot]) AS rank_a,
    list_position(rankings[2], items[slot]) AS rank_b,
    list_position(rankings[1], rival_items[slot]) AS rival_a,
    list_position(rankings[2], rival_items[slot]) AS rival_b,
    len(replace(left(teams, slot - 1), 'p', '')) AS turn,
    CASE WHEN coalesce(length_1, 0) <= turn AND turn < length_2 AND rank_b > 0 THEN 1
         WHEN coalesce(length_2, 0) <= turn AND turn < length_1 AND rank_a > 0 THEN -1 ELSE 0 END AS lone,
    {% endif %}
    -- Samples take the lowest keys, so these few pages spare most reports from reading any file again.
    IF(is_new AND key_of(id) < $sampled_keys, struct_pack({{ impression_fields }}), NULL) AS whole
FROM placed;

INSERT INTO shapes SELECT DISTINCT place, supply, size, contested, fingerprint, exposure FROM opened WHERE is_new;
INSERT INTO sampled BY NAME SELECT DISTINCT ON (place) place, whole.* FROM opened WHERE whole IS NOT NULL;
INSERT INTO finds SELECT place, item, reported, position, slot FROM opened WHERE item IS NOT NULL;

CREATE TEMP TABLE new_slots AS
SELECT DISTINCT place, slot{% if not multileaved %}, 0, team, slot_contested, rank_a, rank_b, rival_a, rival_b, lone{% endif %}
FROM opened
ANTI JOIN slots USING (place, slot)
WHERE slot IS NOT NULL;

{% if not multileaved %}INSERT INTO slots FROM new_slots;{% endif %}
DROP TABLE opened;
