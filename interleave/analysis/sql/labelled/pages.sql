-- From the view `rows`, which has the columns that are `filled`. A row's `place` is its file and line, and its `team`
-- is the code of a letter: A for the log's first label, B for its second and so on, and _ for no team.
SET VARIABLE shift = (SELECT if(min(position) = 0, 1, 0) FROM rows);

-- `labels` has each position's letter, or a space where the log has no row. `named` has ranker_a's and ranker_b's.
CREATE TABLE pages AS
SELECT * EXCLUDE (slots), array_to_string(list_transform(
    -- Of one position's rows, such as a view and a click, one with a team sorts first. The others get a width of 0.
    slots, lambda slot, n: lpad(chr(slot % 1000), slot // 1000 - coalesce(slots[n - 1] // 1000, 0), ' ')
), '') AS labels
FROM (
    SELECT
        unit, impression, count(*) AS row_count,
        list_sort(list((position + getvariable('shift')) * 1000 + team)) AS slots,  -- far quicker than structs
        {% if "time" in filled %} min(time) {% else %}
        -- A unit's pages follow each other in the order of their ids, where 9 comes before 10.
        (row_number() OVER (PARTITION BY unit ORDER BY strlen(impression), impression) - 1) * 1e-6
        {% endif %} AS time,
        {% if "query" in filled %} nfc_normalize(coalesce(arg_min(query, position), ''))
        {% else %} '' {% endif %} AS query,
        {% for n in keys %} nfc_normalize(trim(arg_min(context_{{ n }}, position))) AS context_{{ n }}, {% endfor %}
        concat('' {% for role in ("ranker_a", "ranker_b") if role in filled %}, chr(min({{ role }})) {% endfor %})
            AS named
    FROM rows
    GROUP BY unit, impression  -- an impression's id need only be unique within its unit
);

-- Most logs have few layouts, so what depends only on the layout is worked out once for each.
CREATE TABLE layouts AS SELECT labels, named, count(*) AS pages FROM pages GROUP BY labels, named;

-- Rows may repeat, so a slot has one click, and its equal values of one time are one purchase.
CREATE TABLE events AS
WITH found AS (
    SELECT unit, impression, position + getvariable('shift') AS position, item, 'click' AS type, 0 AS number,
        {% if credited %} coalesce(max(credit), 0) {% else %} NULL::DOUBLE {% endif %} AS value
    FROM rows WHERE clicked GROUP BY ALL
    {% if valued %}
    UNION ALL
    SELECT unit, impression, position + getvariable('shift'), item, 'value', min(place), value
    FROM rows WHERE value <> 0 GROUP BY unit, impression, position, item, value {{ ", time" if "time" in filled }}
    {% endif %}
)
-- An event finds its slot by its item, which a page may show twice. No id holds a NUL.
SELECT found.* REPLACE (if(position > highest, item || chr(0) || position, item) AS item)
FROM found LEFT JOIN (
    SELECT unit, impression, item, min(position) AS highest FROM found GROUP BY ALL HAVING highest < max(position)
) USING (unit, impression, item);

-- The rows of the first position that has two items or two teams.
SELECT list_sort(list(place))[:5] AS places
FROM rows SEMI JOIN (FROM pages WHERE row_count > length(replace(labels, ' ', ''))) USING (unit, impression)
GROUP BY unit, impression, position
HAVING min(item) <> max(item) OR min(team) <> max(nullif(team, ascii('_')))
ORDER BY places LIMIT 1;

-- The first row of a page that has no time.
SELECT min(place) FROM rows SEMI JOIN (FROM pages WHERE time IS NULL) USING (unit, impression) HAVING count(*) > 0;

SELECT count(*), min(time), max(time) FROM pages;

-- The value that earns full credit by default. The second serves where all was refunded.
SELECT coalesce(quantile_cont(net, 0.99) FILTER (net > 0), max(highest) FILTER (highest > 0))
FROM (SELECT sum(value) AS net, max(value) AS highest FROM events WHERE type = 'value' GROUP BY unit, impression, item);

-- The share of each position's slots that were clicked.
SELECT position, coalesce(any_value(clicks), 0) / sum(pages)
FROM (SELECT pages, unnest(split(labels, '')) AS letter, unnest(range(1, length(labels) + 1)) AS position FROM layouts)
LEFT JOIN (SELECT position, count_if(type = 'click') AS clicks FROM events GROUP BY position) USING (position)
WHERE letter <> ' '
GROUP BY position;

-- For each letter: the pages that have it, and those on which it meets another.
SELECT letter, sum(pages), sum(if(meets, pages, 0))
FROM (
    SELECT pages, len(letters) > 1 AS meets, unnest(letters) AS letter
    FROM (SELECT pages, [one FOR one IN split($letters, '') IF one IN labels || named] AS letters FROM layouts)
)
GROUP BY letter;
