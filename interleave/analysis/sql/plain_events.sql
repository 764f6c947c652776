-- An export's plain tables read the log a file at a time, so these are in its order.

CREATE TEMP TABLE shown AS SELECT place FROM pages WHERE NOT excluded ORDER BY place;

-- A slot earns once for a metric, however many events it has. The first of them carries the credit.
CREATE TEMP TABLE slot_events AS
SELECT page AS place, slot AS position, metric, time AS event_time, value, scale, credits,
    row_number() OVER (PARTITION BY page, metric, slot ORDER BY time, value DESC) = 1 AS is_first
FROM credited_events
JOIN slot_credits USING (page, metric, slot)
WHERE status = 'counted'
ORDER BY place;
