-- Step 3, for a partition of persons. Of the impressions with one id, the first stored counts.

CREATE OR REPLACE TEMP TABLE repeats AS
WITH repeated AS (
    SELECT place, id, time FROM logged SEMI JOIN (SELECT id FROM logged GROUP BY id HAVING count(*) > 1) USING (id)
)
SELECT place, time, min(place) OVER same AS original, fingerprint <> arg_min(fingerprint, place) OVER same AS differs
FROM (SELECT place, fingerprint FROM shapes)
JOIN repeated USING (place)
WINDOW same AS (PARTITION BY id)
QUALIFY place <> original;
