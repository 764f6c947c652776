-- The pages and their events, in the columns of an experiment's log.
SET VARIABLE keys = $keys::VARCHAR[];
CREATE MACRO page_id(unit, impression) AS replace(replace(unit, '\', '\\'), '/', '\/') || '/' || impression;

-- The rankings are not known, so they are empty, and the items stand in `pinned`. Only those with events matter: the
-- first entry stands for all other items, and the second for every rival.
CREATE VIEW logged_impressions AS
SELECT
    page_id(unit, impression) AS id, unit, time, query, a AS baseline, b AS challenger,
    {% if keys %}
    map_from_entries(list_filter(
        list_zip(getvariable('keys'), [{% for key in keys %} context_{{ key }}, {% endfor %}]),
        lambda entry: entry[2] IS NOT NULL
    )) AS context,
    {% endif %}
    [[], []]::VARCHAR[][] AS rankings,
    list_concat([chr(0) || 'item', chr(0) || 'rival'], items) AS pinned,
    [coalesce(list_position(positions, n) + 1, 0) FOR n IN range(1, length(labels) + 1)] AS page,
    [if(side = '-', page[n], 1) FOR side, n IN split(sides, '')] AS rivals,
    sides AS teams
FROM (
    SELECT *, {% if credited %}
        -- An export's clicks say what they earned for ranker_b. The rule `logged` multiplies the team by the value.
        array_to_string([
            coalesce('0-1'[2 + sign(credits[list_position(positions, n)]) * if(is_turned, -1, 1)], teams[n])
            FOR n IN range(1, length(teams) + 1)
        ], '')
        {% else %} teams {% endif %} AS sides
    FROM pages JOIN duels USING (labels, named) LEFT JOIN (
        SELECT unit, impression, list(position) AS positions, list(item) AS items, list(value) AS credits
        FROM events GROUP BY unit, impression
    ) USING (unit, impression)
);

CREATE VIEW logged_events AS
SELECT
    page_id(unit, impression) || '/' || number AS id, page_id(unit, impression) AS impression,
    type, time, item, position,
    {% if valued %}
    -- A rule may read a click's value, which is its slot's. Below 0, that would take the click back.
    if(type = 'click', greatest(sum(value) OVER (PARTITION BY unit, impression, position), 0), value)
    {% else %} abs(value) {% endif %} AS value
FROM pages JOIN events USING (unit, impression);
