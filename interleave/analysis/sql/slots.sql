-- Step 2, continued: all that needs a page's rankings. `unread` are the files that are new, or have new events.

CREATE TEMP MACRO supply(length, longest) AS  -- an index in `SUPPLY`
    CASE WHEN length IS NULL THEN '3' WHEN length = longest THEN '0' WHEN length > 0 THEN '1' ELSE '2' END;

-- One step at a time: within a SELECT, a column that is used twice is worked out twice.
CREATE TEMP TABLE opened AS
WITH pages AS (
    SELECT *,
        list_contains($new_files, file_of(place)) AND coalesce(is_first_sought, true) AS is_new,
        key_of(id) AS key,
        CASE WHEN item IS NOT NULL THEN flatten(rankings) || pinned END AS pool,
        list_transform(rankings, lambda ranking: len(ranking)) AS lengths
    FROM unread
    LEFT JOIN sought USING (place)
),
searched AS (
    SELECT *,
        list_position(list_select(pool, list_transform(page, lambda index: index + 1)), item) AS found,
        -- Rankings that are logged whole are only short where they do not fill the page.
        {% if deep %}list_transform(lengths, lambda length: IF(length > len(page), len(page), length)){% else %}lengths{% endif %} AS supplied
    FROM pages
),
placed AS (
    SELECT *,
        IF(found > "offset", found, NULL)::SMALLINT AS position,
        -- An item that was not shown gets the slot at the position that its event reports.
        CASE WHEN found > "offset" THEN found WHEN reported > "offset" AND reported <= len(page) THEN reported END::SMALLINT AS slot
    FROM searched
),
slotted AS (SELECT *, pool[page[slot] + 1] AS own, pool[rivals[slot] + 1] AS rival FROM placed)
SELECT place, is_new, item, reported, position, slot, key,
    to_json(context)::VARCHAR AS context_text,
    concat({% for side in sides %}supply(supplied[{{ side }}], greatest({% for each in sides %}supplied[{{ each }}], {% endfor %}0)), {% endfor %}'') AS supply,
    ({% for side in sides %}coalesce(lengths[{{ side }}], 1) + {% endfor %}0)::INTEGER AS size,
    page <> rivals {% if multileaved %}OR regexp_matches(teams, '[0-9]'){% endif %} AS contested,
    -- It only tells whether two copies of one impression differ.
    (hash(rankings, page, pinned) & 65535)::USMALLINT AS fingerprint,
    -- The teams of the first positions, where fair coins would share them evenly.
    {% if whole_pages %}
    IF(lengths[1] + lengths[2] IS NULL, '', coalesce(shown_by::VARCHAR, ''))
    {% elif multileaved %}
    left(teams, least({% for side in sides %}coalesce(lengths[{{ side }}], 0), {% endfor %}$exposure_positions))
    {% elif even_teams %}
    left(teams, $exposure_positions)
    {% else %}
    {% for at in positions %}IF(page[{{ at }}] <> rivals[{{ at }}], teams[{{ at }}], '-') || {% endfor %}''
    {% endif %} AS exposure,
    {% if not multileaved %}
    -- The fields of a `Slot`, and `Duel.lone_filler`. A test holds them equal.
    CASE teams[slot] WHEN '0' THEN -1 WHEN '1' THEN 1 ELSE 0 END::TINYINT AS team,
    own <> rival AS slot_contested,
    list_position(rankings[1], own)::SMALLINT AS rank_a,
    list_position(rankings[2], own)::SMALLINT AS rank_b,
    list_position(rankings[1], rival)::SMALLINT AS rival_a,
    list_position(rankings[2], rival)::SMALLINT AS rival_b,
    len(replace(left(teams, slot - 1), 'p', ''))::SMALLINT AS turn,
    CASE WHEN coalesce(lengths[1], 0) <= turn AND turn < lengths[2] THEN 1
         WHEN coalesce(lengths[2], 0) <= turn AND turn < lengths[1] THEN -1 END::TINYINT AS longer,
    {% endif %}
    -- Samples take the lowest keys, so these few pages spare most reports from reading any file again.
    CASE WHEN is_new AND key < $sampled_keys THEN {{ record }} END AS record
FROM slotted;

INSERT INTO shapes SELECT place, key, context_text, supply, size, contested, fingerprint, exposure FROM opened WHERE is_new;
INSERT INTO sampled SELECT place, to_json(record) FROM (SELECT place, record FROM opened WHERE record IS NOT NULL ORDER BY place);
INSERT INTO finds SELECT place, item, reported, position, slot FROM opened WHERE item IS NOT NULL;

CREATE TEMP VIEW new_slots AS
SELECT DISTINCT place, slot
    {% if not multileaved %}, 0, team, slot_contested, rank_a, rank_b, rival_a, rival_b,
    IF(longer = 1 AND rank_b > 0 OR longer = -1 AND rank_a > 0, longer, 0){% endif %}
FROM opened
ANTI JOIN slots USING (place, slot)
WHERE slot IS NOT NULL;

{% if not multileaved %}
INSERT INTO slots FROM new_slots;
DROP TABLE opened;
{% endif %}
