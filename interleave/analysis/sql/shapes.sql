-- Step 2, for a file of impressions: what later steps need of each one's lists. Its `rankings` are one text
-- each, and `lengths` count their items.

{% macro supply(length, longest) -%}  {# an index in `SUPPLY` #}
CASE WHEN {{ length }} IS NULL THEN '3' WHEN {{ length }} = {{ longest }} THEN '0' WHEN {{ length }} > 0 THEN '1' ELSE '2' END
{%- endmacro %}

WITH supplies AS (
    -- Rankings that are logged whole are only short where they do not fill the page.
    SELECT *, {% if deep %}list_transform(lengths, lambda length: IF(length > len(page), len(page), length)){% else %}lengths{% endif %} AS supplied
    FROM unread
)
SELECT row, key_of(id) AS key,
    to_json(context)::VARCHAR AS context,  -- far quicker to sort and join than a map
    concat({% for side in sides %}{{ supply("supplied[%d]" % side, "longest") }}, {% endfor %}'') AS supply,
    ({% for side in sides %}coalesce(lengths[{{ side }}], 1) + {% endfor %}0)::INTEGER AS size,
    page <> rivals {% if multileaved %}OR regexp_matches(teams, '[0-9]'){% endif %} AS contested,
    -- It only tells whether two copies of one impression differ.
    (hash(rankings, page, pinned) & 65535)::USMALLINT AS fingerprint,
    (hash(rankings) & 65535)::USMALLINT AS lists,  -- tells a script's searches apart where their queries do not
    -- The teams of the first positions, where fair coins would share them evenly.
    {% if whole_pages %}
    IF(lengths[1] + lengths[2] IS NULL, '', coalesce(shown_by::VARCHAR, ''))
    {% elif multileaved %}
    left(teams, least({% for side in sides %}coalesce(lengths[{{ side }}], 0), {% endfor %}$exposure_positions))
    {% elif even_teams %}
    left(teams, $exposure_positions)
    {% else %}
    {% for at in positions %}IF(page[{{ at }}] <> rivals[{{ at }}], teams[{{ at }}], '-') || {% endfor %}''
    {% endif %} AS exposure
FROM (SELECT *, greatest({% for side in sides %}supplied[{{ side }}], {% endfor %}0) AS longest FROM supplies);
