-- Step 2 ends: what it hands on to the persons. Each table has the `unit` that decides where a row goes.

CREATE TEMP VIEW logged AS
SELECT place, id, unit, time, query, arm, "offset" = 0 AS is_first,
    (list_position($pairs, 16 * baseline + challenger) - 1)::TINYINT AS pair
FROM impressions;

CREATE TEMP VIEW visits AS SELECT * EXCLUDE (row) FROM logged JOIN shapes USING (place);

CREATE TEMP TABLE matched_events AS
SELECT named.*, position, slot
FROM named
JOIN (SELECT *, place AS page FROM finds WHERE meeting = 0) USING (page, item, reported);

-- The slots that events could go to, for each `meeting` of two of the page's rankings.
CREATE TEMP TABLE slots AS
SELECT DISTINCT place, slot, meeting, team, contested, rank_a, rank_b, rival_a, rival_b, lone FROM finds WHERE slot IS NOT NULL;

CREATE TEMP VIEW matched_slots AS
{% if in_one_place %}FROM slots{% else %}SELECT slots.*, unit FROM slots JOIN (SELECT DISTINCT page, unit FROM named) ON place = page{% endif %};

{% if by_page %}
-- A rule that is no sum over slots needs the pages themselves.
CREATE TEMP VIEW matched_pages AS FROM impressions SEMI JOIN named ON place = named.page;
{% endif %}
