-- The view `rows` is the log as it was read, with the columns that are `filled`. A row's `place` is its file and line,
-- and its `team` is its label's number, or -1 for none.

-- A row for each page. An impression's id need only be unique within its unit.
--
-- `labels` has a character for each position: A for the log's first label, B for its second and so on, @ for no team,
-- and a space where the log has no row. `named` holds the labels in ranker_a and ranker_b.
CREATE TABLE pages AS
WITH gathered AS (
    SELECT
        unit,
        impression,
        {% if "time" in filled %} min(time) {% else %}
        -- A unit's pages follow each other in the order of their ids, where 9 comes before 10.
        (row_number() OVER (PARTITION BY unit ORDER BY strlen(impression), impression) - 1) * 1e-6
        {% endif %} AS time,
        {% if "query" in filled %} coalesce(arg_min(query, position), '') {% else %} '' {% endif %} AS query,
        {% for key in keys %} arg_min(context_{{ key }}, position) AS context_{{ key }}, {% endfor %}
        {% for role in ("ranker_a", "ranker_b") %}
        {% if role in filled %} chr(65 + coalesce(max({{ role }}), -1)) {% else %} '@' {% endif %} ||
        {% endfor %} '' AS named,
        -- Numbers sort far sooner than structs: 7065 is position 7 with the letter A.
        list_sort(list((position + $shift::INTEGER) * 1000 + 65 + team)) AS page_rows
    FROM rows
    GROUP BY unit, impression
),

-- Rows of one position are one slot, such as a view and then a click. One with a team sorts last, and stands.
merged AS (
    SELECT *, list_filter(page_rows, lambda slot, n: page_rows[n + 1] // 1000 IS DISTINCT FROM slot // 1000) AS slots
    FROM gathered
)

SELECT
    * EXCLUDE (page_rows, slots),
    len(page_rows) > len(slots) AS has_repeats,
    array_to_string(list_transform(
        slots, lambda slot, n: lpad(chr(slot % 1000), slot // 1000 - coalesce(slots[n - 1] // 1000, 0), ' ')
    ), '') AS labels
FROM merged;

-- Most logs have few layouts, so what depends only on the layout is worked out once for each.
CREATE TABLE layouts AS SELECT labels, named, count(*) AS pages FROM pages GROUP BY labels, named;

-- A row for each slot with a click or a value. Rows may repeat, so equal values of one time are one purchase.
CREATE TABLE outcomes AS
SELECT
    unit,
    impression,
    position + $shift::INTEGER AS position,
    item,
    bool_or(clicked) AS clicked,
    {% if credited %} coalesce(max(credit) FILTER (clicked), 0) AS credit, {% endif %}
    {% if valued %}
    list_distinct(list({value: value {% if "time" in filled %}, time: time {% endif %} }) FILTER (value <> 0))
        .list_sort().list_transform(lambda paid: paid.value) AS amounts
    {% endif %}
FROM rows
WHERE clicked {% if valued %} OR value <> 0 {% endif %}
GROUP BY unit, impression, position, item;

-- The rows of the first position that has two items or two teams.
SELECT list_sort(list(place))[:5] AS places
FROM rows SEMI JOIN (FROM pages WHERE has_repeats) USING (unit, impression)
GROUP BY unit, impression, position
HAVING min(item) <> max(item) OR min(nullif(team, -1)) <> max(team)
ORDER BY places
LIMIT 1;

-- The first row of a page that has no time.
SELECT min(place) FROM rows SEMI JOIN (FROM pages WHERE time IS NULL) USING (unit, impression) HAVING count(*) > 0;

SELECT count(*), min(time), max(time) FROM pages;

-- The share of each position's slots that were clicked.
SELECT position, coalesce(clicks, 0) / shown
FROM (
    SELECT position, sum(pages) AS shown
    FROM (SELECT *, unnest(range(1, length(labels) + 1)) AS position FROM layouts)
    WHERE labels[position] <> ' '
    GROUP BY position
)
LEFT JOIN (SELECT position, count_if(clicked) AS clicks FROM outcomes GROUP BY position) USING (position);

-- For each label's number: the pages that have it, and those on which it meets another.
SELECT ascii(letter) - 65, sum(pages), sum(if(len(letters) > 1, pages, 0))
FROM (
    SELECT pages, letters, unnest(letters) AS letter
    FROM (SELECT pages, list_distinct(regexp_extract_all(labels || named, '[^@ ]')) AS letters FROM layouts)
)
GROUP BY letter;
