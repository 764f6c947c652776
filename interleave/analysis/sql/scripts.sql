-- Searches that a script repeats. People leave many pages without a click, and click both ways. A script does neither.

-- A search is known by its query, or by its rankings where that is empty or rare. Units with one page are `fresh`. They
-- are taken apart, or the people who share its query would hide a script that is a new unit each time.
{% macro searches(rows) %}
SELECT * REPLACE (IF(frequent, query, '') AS query, IF(frequent, 0, lists) AS lists), unit_pages = 1 AS fresh
FROM (SELECT *, query IN (SELECT query FROM queries WHERE pages >= $fewest_scripted) AS frequent FROM {{ rows }})
{% endmacro %}
{% set search = "query, lists, fresh" ~ ("" if multileaved else ", pair") %}

CREATE OR REPLACE TEMP VIEW credited_searches AS
{{ searches("selected_credits WHERE metric = $metric AND settled AND credit IS NOT NULL") }};

CREATE OR REPLACE TEMP TABLE candidates AS
SELECT pair, query, lists, fresh, greatest(count_if(credit > 0), count_if(credit < 0)) AS one_sided
FROM credited_searches
GROUP BY ALL
HAVING one_sided >= greatest($fewest_scripted, $scripted_share * count_if(credit <> 0));

WITH shown AS (
    SELECT {{ search }}, unit_number, unit_pages, count(*) AS pages
    FROM ({{ searches("(
        SELECT selected_pages.*, units.pages AS unit_pages
        FROM units
        JOIN (
            FROM selected_pages
            WHERE arm = 'mixed' AND (query IN (SELECT query FROM candidates WHERE query <> '') OR lists IN (SELECT lists FROM candidates))
        ) AS selected_pages USING (unit_number)
    )") }})
    GROUP BY ALL
),
scripts AS (
    SELECT candidates.*
    FROM candidates
    JOIN (SELECT {{ search }}, sum(pages) AS pages FROM shown GROUP BY ALL) USING ({{ search }})
    WHERE one_sided >= $scripted_share * pages
),
-- A query with one right answer looks the same, but its people search for other things too.
scripted_units AS (
    SELECT unit_number FROM shown SEMI JOIN scripts USING (query, lists, fresh) GROUP BY unit_number, unit_pages
    HAVING sum(pages) > unit_pages / 2
),
by_unit AS (
    SELECT pair, query, lists, for_b(weight * credit) AS b, for_either(weight * credit) AS t, count(*) AS pages
    FROM credited_searches
    SEMI JOIN scripts USING (pair, query, lists, fresh)
    SEMI JOIN scripted_units USING (unit_number)
    GROUP BY unit_number, pair, query, lists
)
SELECT pair, query, sums(b, t), sum(pages) AS all_pages
FROM by_unit
GROUP BY pair, query, lists
HAVING all_pages >= $fewest_scripted
ORDER BY all_pages DESC, query;
