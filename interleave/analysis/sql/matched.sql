-- Step 2 ends: what it hands on to the persons. Each table has the `unit` that decides where a row goes.

CREATE TEMP VIEW logged AS
SELECT place, id, unit, time, query, arm, "offset" = 0 AS is_first,
    (list_position($pairs, 16 * baseline + challenger) - 1)::TINYINT AS pair
FROM impressions;

CREATE TEMP VIEW visits AS SELECT * FROM logged JOIN shapes USING (place);

CREATE TEMP TABLE touches AS
SELECT named.*, position, slot
FROM named
JOIN finds ON page = finds.place AND named.item = finds.item AND named.reported = finds.reported;

CREATE TEMP VIEW touched_slots AS
{% if in_one_place %}FROM slots{% else %}SELECT slots.*, unit FROM slots JOIN (SELECT DISTINCT page, unit FROM named) ON place = page{% endif %};

{% if by_page %}
-- A rule that is no sum over slots needs the pages themselves.
CREATE TEMP VIEW touched_pages AS FROM impressions SEMI JOIN named ON place = named.page;
{% endif %}
