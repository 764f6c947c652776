-- Step 1: each event meets the impression that it names, or the pages of its search. Repeats are dropped later.

{% if searches %}
-- An id that many units or pages share names no search. A reload may bring a new id for a page that is logged already.
CREATE TEMP VIEW search_ids AS
SELECT search_id, unnest(list(DISTINCT id)) AS id
FROM impressions
WHERE NOT list_contains($placeholders, spelling(search_id))
GROUP BY search_id
HAVING count(DISTINCT unit) <= $most_units_of_search AND count(DISTINCT id) <= $most_pages_of_search;
{% endif %}

CREATE TEMP TABLE joined AS
WITH sent AS (
    SELECT place AS stored, id, type, item, time, value, coalesce(position, 0)::SMALLINT AS reported, impression, search_id,
        unit AS own_unit, impression IS NULL AND search_id IS NOT NULL AS by_search
    FROM events
),
met AS (
    SELECT sent.*, page, unit, served
    FROM (SELECT id AS impression, place AS page, unit, time AS served FROM impressions)
    RIGHT JOIN sent USING (impression)
    {% if searches %}
    WHERE NOT by_search
    UNION ALL
    SELECT sent.*, page, unit, served
    FROM (SELECT search_ids.search_id, place AS page, unit, time AS served FROM impressions JOIN search_ids USING (id))
    RIGHT JOIN sent USING (search_id)
    WHERE by_search
    {% endif %}
)
-- Where the log lacks the impression or the search, that stands in for the unit.
SELECT stored, id, type, item, time, value, reported, by_search, page, served,
    coalesce(unit, impression, search_id, own_unit) AS unit,
    page IS NULL AND coalesce(impression, search_id) IS NOT NULL AS missing
FROM met;

CREATE TEMP VIEW named AS FROM joined WHERE page IS NOT NULL;

{% if previews %}
CREATE TEMP TABLE testers AS
SELECT DISTINCT coalesce(person, unit) AS person FROM previews LEFT JOIN persons USING (unit);
DELETE FROM testers WHERE person IN (
    SELECT coalesce(person, unit) FROM impressions LEFT JOIN persons USING (unit) WHERE coalesce(person, unit) IN (FROM testers)
);
{% endif %}

CREATE TEMP TABLE unmatched AS
SELECT * EXCLUDE (person, by_search),
    -- A search that the log lacks may just have been outside the experiment, unless its id is plainly wrong.
    {% if searches %}
    by_search AND NOT list_contains($placeholders, spelling(unit))
        AND spelling(unit) NOT IN (SELECT spelling(search_id) FROM impressions WHERE search_id IS NOT NULL)
    {% else %}false{% endif %} AS is_outside,
    -- A preview's events name its page or its search, or a person who saw nothing else.
    CASE WHEN missing AND NOT by_search AND starts_with(unit, $preview) THEN true
    {% if previews %}
         WHEN by_search THEN unit IN (SELECT search_id FROM previews WHERE search_id IS NOT NULL)
         WHEN missing THEN unit IN (SELECT id FROM previews)
         WHEN coalesce(person, unit) IN (FROM testers) THEN true
    {% endif %}
         ELSE false END AS of_preview
FROM (
    SELECT stored, false AS is_site, id, type, item, time, value, unit, missing, by_search FROM joined WHERE page IS NULL
    UNION ALL
    -- Of one id, the experiment's own event counts, so the site's come later.
    SELECT place + (1::BIGINT << 62), true, id, type, item, time, value, unit, false, false
    FROM site_events
    WHERE list_contains($event_types, spelling(type))
)
LEFT JOIN persons USING (unit);
