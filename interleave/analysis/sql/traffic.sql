-- Step 4: counts of the pages and events that a report is about.

{% from "scope.sql" import covers, is_selected, is_excluded %}

SELECT pair, supply, contested, count(*) FROM selected_pages WHERE arm = 'mixed' GROUP BY ALL;

SELECT position, votes[position]::INTEGER, sum(units)
FROM (SELECT votes, count(*) AS units FROM selected_pages WHERE votes <> '' GROUP BY votes)
CROSS JOIN generate_series(1, $exposure_positions) AS positions(position)
WHERE votes[position] BETWEEN '0' AND '9'
GROUP BY ALL;

CREATE OR REPLACE TEMP TABLE selected_events AS
SELECT metric, time, value, page, unit_number, position, reported, is_click, is_named, status, once,
    occasions, meant_click, meant_deciding,
    IF(is_named AND NOT is_outside, unit, NULL) AS missing,
    -- Why an event that users did make reached no slot. These are the names of doubts.
    CASE WHEN status = 'without_impression' THEN IF(is_outside, NULL, 'missing_impressions')
         WHEN status = 'of_misspelled_units' THEN 'unit_spelling'
         WHEN status = 'of_other_types' AND (meant_deciding OR meant_click AND NOT is_click) THEN 'type_spelling'
         WHEN is_click AND page IS NULL AND NOT is_site THEN 'clicks_without_page'
         WHEN is_click AND status = 'past_window' AND $windows[metric + 1] >= 86400 THEN 'late_clicks'
         WHEN page IS NOT NULL THEN 'joined' END AS astray
FROM credited_events
WHERE status NOT IN ('after_end', 'excluded', 'of_unknown_units', 'before_first_page')
    {% if excluding %}AND NOT excluded{% endif %}
    {% if filters %}
    AND CASE WHEN page IS NOT NULL THEN page IN (SELECT place FROM selected_pages)
             -- An event whose impression is missing has no context, query or unit to be picked by.
             WHEN is_named THEN {{ "false" if conditions or "query" in filters or "unit" in filters else is_selected(filters, 0) }}
             ELSE person IN (SELECT person FROM units SEMI JOIN selected_pages USING (unit_number)) END
    {% endif %};

SELECT status, metric, count_if(once), count(*), count_if(value > $caps[metric + 1]) FROM selected_events GROUP BY ALL;

-- An id such as "undefined" makes the events of many users look like copies of one, so each occasion counts.
SELECT astray, sum(occasions) FILTER (meant_click AND once), sum(occasions) FILTER (meant_deciding)
FROM selected_events
WHERE astray IS NOT NULL
GROUP BY ALL;

-- A share is taken within each unit and then added up, so that one busy bot cannot void an experiment.
WITH by_unit AS (
    SELECT count(*) AS pages, count_if(differs) AS differing,
        {% for metric in range(metrics) %}count_if(time > $settled_until[{{ metric + 1 }}]) AS unsettled_{{ metric }},{% endfor %}
    FROM selected_pages
    GROUP BY unit_number
),
-- The checks feed the verdict, so they close with its metric.
checked AS (
    SELECT count(DISTINCT page) AS pages, avg((position IS NULL)::INTEGER) AS unshown,
        count_if(is_click AND position > 0) AS clicks,
        count_if(is_click AND position > 0 AND reported > 0) AS positioned,
        avg(IF(is_click AND reported > 0, (reported <> position)::INTEGER, NULL)) AS moved
    FROM selected_events
    WHERE once AND is_named AND page IS NOT NULL AND time <= $checks_close
    GROUP BY unit_number
)
SELECT *
FROM (
    SELECT sum(pages) AS impressions, count(*) AS units,
        sum(differing) AS differing_pages, sum(differing / pages) AS "share differing_pages",
        {% for metric in range(metrics) %}sum(unsettled_{{ metric }}) AS "unsettled {{ metric }}",{% endfor %}
    FROM by_unit
), (
    SELECT sum(pages) AS named_impressions, sum(clicks) AS clicks, sum(positioned) AS positioned_clicks,
        sum(unshown) AS "share unshown_items", count(unshown) AS "units unshown_items",
        sum(moved) AS "share positions", count(moved) AS "units positions"
    FROM checked
), (
    SELECT count(DISTINCT missing) AS missing_impressions, count_if(page IS NOT NULL AND NOT is_named) AS followed
    FROM selected_events
) {% if judged %}, (
    SELECT count(*) AS judged FROM selected_pages SEMI JOIN judged USING (query) WHERE arm = 'mixed'
) {% endif %} {% if exclusions %}, (
    SELECT {% for kind in exclusions %}count_if({{ covers(loop.index, kind) }}) AS "excluded {{ loop.index0 }}",{% endfor %}
        count(*) AS asked
    FROM pages
    WHERE {{ is_selected(filters, conditions) }}
) {% endif %};
