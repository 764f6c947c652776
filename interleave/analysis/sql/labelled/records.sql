-- Each page as an impression, with its `events`.
--
-- The rankings are not known, so they are empty, and the items stand in `pinned`. Only those with events matter: the
-- first entry stands for all other items, and the second for every rival. No id holds a NUL.
SET VARIABLE keys = $keys::VARCHAR[];

CREATE VIEW records AS
WITH page_outcomes AS (
    SELECT unit, impression, list(struct_pack(*COLUMNS(* EXCLUDE (unit, impression)))) AS slots
    FROM outcomes
    GROUP BY unit, impression
),

joined AS (
    SELECT
        * EXCLUDE (teams),
        replace(replace(unit, '\', '\\'), '/', '\/') || '/' || impression AS id,
        [slot.position FOR slot IN slots] AS positions,
        [slot.item FOR slot IN slots] AS names,
        -- An event finds its slot by its item, which a page may show twice.
        if(
            len(names) > 1 AND list_unique(names) < len(names),
            [
                if(slot.position = list_min([other.position FOR other IN slots IF other.item = slot.item]),
                    slot.item, slot.item || chr(0) || slot.position)
                FOR slot IN slots
            ],
            names
        ) AS items,
        [coalesce(list_position(positions, n) + 1, 0) FOR n IN range(1, length(labels) + 1)] AS page,
        {% if credited %}
        -- An export's clicks say what they earned. The rule `logged` multiplies the team by the value.
        array_to_string(list_transform(page, lambda entry, n: if(
            entry > 0, '0-1'[2 + sign(slots[entry - 1].credit) * credit_sign], trimmed.teams[n]
        )), '')
        {% else %} trimmed.teams {% endif %} AS page_teams
    FROM pages
    JOIN trimmed USING (labels, named)
    LEFT JOIN page_outcomes USING (unit, impression)
)

SELECT
    id,
    unit,
    time,
    query,
    {% if keys %}
    map_from_entries([
        entry
        FOR entry IN list_zip(getvariable('keys'), [{% for key in keys %} context_{{ key }}, {% endfor %}])
        IF entry[2] IS NOT NULL
    ]) AS context,
    {% endif %}
    a AS baseline,
    b AS challenger,
    [[], []]::VARCHAR[][] AS rankings,
    list_concat([chr(0) || 'item', chr(0) || 'rival'], items) AS pinned,
    page,
    if(
        contains(page_teams, '-'),
        list_transform(page, lambda entry, n: if(page_teams[n] = '-', entry, 1)),
        repeat([1], len(page))
    ) AS rivals,
    page_teams AS teams,
    {% set on_slot = "impression: id, time: time, item: items[n], position: slot.position" %}
    [
        {
            id: id, type: 'click', {{ on_slot }},
            -- Below 0, it would take the click back.
            value: {% if credited %} abs(slot.credit) {% elif valued %} greatest(list_sum(slot.amounts), 0)
                {% else %} NULL::DOUBLE {% endif %}
        }
        FOR slot, n IN slots IF slot.clicked
    ]
    {% if valued %}
    || flatten([
        [{id: id || chr(0) || m, type: 'value', {{ on_slot }}, value: amount} FOR amount, m IN slot.amounts]
        FOR slot, n IN slots
    ])
    {% endif %} AS events
FROM joined;
