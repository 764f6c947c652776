-- After imported.sql: `fresh` has the events that the log lacks, as the service takes them.

UPDATE met SET cause = 'bad position' WHERE cause IS NULL AND position + $shift NOT BETWEEN 1 AND $deepest;

CREATE TEMP TABLE fresh AS
WITH joined AS (
    SELECT number, file, line, type, item, id, time, unit, (position + $shift)::INTEGER AS position,
        IF(by_search, NULL, key) AS impression, IF(by_search, key, NULL) AS search_id,
        -- Two lines of an order with one item count once, so each carries their sum.
        sum(value) OVER (PARTITION BY record, item) AS value
    FROM met
    WHERE cause IS NULL
)
SELECT joined.*
FROM joined
ANTI JOIN read_parquet($events, hive_partitioning = false) AS stored
    ON joined.time = stored.time AND joined.type = stored.type AND coalesce(joined.id = stored.id, true)
    AND (joined.item, joined.impression, joined.search_id, joined.unit, joined.value)
        IS NOT DISTINCT FROM (stored.item, stored.impression, stored.search_id, stored.unit, stored.value);

SELECT cause, type, count(*), min((file, line)) FROM met GROUP BY ALL;

SELECT count(*) FROM fresh;

-- What cannot be read is counted as a refusal is, under an id that the next import gives it too.
SELECT DISTINCT md5(to_json((type, item, id, key, unit, time::VARCHAR, value::VARCHAR, position::VARCHAR))),
    coalesce(served, (SELECT max(served) FROM named)), cause, type
FROM met
WHERE starts_with(cause, 'bad ')
LIMIT $most_unreadable + 1;
