-- Step 2, for the pages of a file that events name: where an event's item stood, and the slot that it could go to.

-- One step at a time: within a SELECT, a column that is used twice is worked out twice.
WITH pooled AS (SELECT *, flatten(rankings) || pinned AS pool FROM unread),
searched AS (
    SELECT *, list_position(list_select(pool, list_transform(page, lambda index: index + 1)), item) AS found FROM pooled
),
placed AS (
    SELECT *,
        IF(found > "offset", found, NULL)::SMALLINT AS position,
        -- An item that was not shown gets the slot at the position that its event reports.
        CASE WHEN found > "offset" THEN found WHEN reported > "offset" AND reported <= len(page) THEN reported END::SMALLINT AS slot
    FROM searched
)
SELECT row, item, reported, position, slot,
{% if multileaved %}
FROM placed;
{% else %}
    -- The fields of a `Slot`, and `Duel.lone_filler`. A test holds them equal.
    0::TINYINT AS meeting,
    CASE teams[slot] WHEN '0' THEN -1 WHEN '1' THEN 1 ELSE 0 END::TINYINT AS team,
    own <> rival AS contested,
    list_position(a, own)::SMALLINT AS rank_a,
    list_position(b, own)::SMALLINT AS rank_b,
    list_position(a, rival)::SMALLINT AS rival_a,
    list_position(b, rival)::SMALLINT AS rival_b,
    CASE WHEN coalesce(len(a), 0) <= turn AND turn < len(b) AND rank_b > 0 THEN 1
         WHEN coalesce(len(b), 0) <= turn AND turn < len(a) AND rank_a > 0 THEN -1
         ELSE 0 END::TINYINT AS lone
FROM (
    SELECT *, rankings[1] AS a, rankings[2] AS b, pool[page[slot] + 1] AS own, pool[rivals[slot] + 1] AS rival,
        len(replace(left(teams, slot - 1), 'p', '')) AS turn
    FROM placed
);
{% endif %}
