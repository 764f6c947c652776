-- What position bias and judgments are learned from. `logged_pages` are the log's impressions.

-- Later pages are left out, since only users who went on have seen them.
CREATE OR REPLACE TEMP TABLE searches AS
WITH units AS (SELECT unit_number, count(*) AS pages FROM selected_pages GROUP BY unit_number),
bots AS (FROM units WHERE pages >= $many_pages AND pages > $bot_times * (SELECT median(pages) FROM units))
SELECT place, unit_number, nth, time, query FROM selected_pages ANTI JOIN bots USING (unit_number) WHERE is_first;

-- People can be one-sided too, but only a script also makes its query a busy one.
CREATE OR REPLACE TEMP TABLE frequencies AS
WITH queries AS (SELECT query, count(*) AS searches FROM searches GROUP BY query)
SELECT *, row_number() OVER ()::INTEGER AS query_number
FROM queries
WHERE NOT (list_contains($scripted::VARCHAR[], query) AND searches > 2 * (SELECT median(searches) FROM queries));

CREATE OR REPLACE TEMP TABLE counted AS
SELECT place, query_number
FROM searches
JOIN (FROM frequencies WHERE searches >= $fewest_impressions) USING (query)
QUALIFY row_number() OVER (PARTITION BY unit_number, query_number ORDER BY nth) <= $most_repeats;

CREATE OR REPLACE TEMP TABLE clicked AS
SELECT page AS place, list(position) AS positions, bool_or(reported > 0 AND reported <> position) AS moved
FROM credited_events
SEMI JOIN counted ON page = counted.place
WHERE is_click AND position > 0 AND status NOT IN ('after_end', 'excluded')
GROUP BY page;

-- Among pages whose rankers gave an item the same `ranks`, chance alone decided its position. Where they gave it
-- others, as a personal ranker does, the item may also have been worth more or less.
CREATE OR REPLACE TEMP TABLE cells AS
WITH pages AS (
    SELECT query_number, positions, page[:$deepest] AS page, flatten(rankings) || pinned AS pool
    FROM logged_pages
    JOIN counted USING (place)
    LEFT JOIN clicked USING (place)
),
slots AS (
    SELECT query_number, positions, pool, unnest(page) + 1 AS index, generate_subscripts(page, 1) AS position FROM pages
)
SELECT query_number, pool[index] AS item, 65536 * list_position(pool, pool[index]) + index AS ranks,
    position::SMALLINT AS position,
    count(*)::INTEGER AS shown, count(*) FILTER (list_contains(positions, position))::INTEGER AS clicks
FROM slots
GROUP BY ALL;

SELECT count(*), count(DISTINCT unit_number), max(time) - min(time),
    (SELECT count(*) FROM selected_pages WHERE is_first) - count(*),
    (SELECT avg(moved::INTEGER) FROM clicked)
FROM searches
SEMI JOIN frequencies USING (query);
