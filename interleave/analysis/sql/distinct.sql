-- Step 3, for a partition of persons. Of the impressions with one id, the first stored counts.

CREATE OR REPLACE TEMP TABLE repeats AS
WITH alike AS (SELECT place, fingerprint FROM shapes SEMI JOIN (SELECT key FROM shapes GROUP BY key HAVING count(*) > 1) USING (key))
SELECT place, time, min(place) OVER same AS original, fingerprint <> arg_min(fingerprint, place) OVER same AS differs
FROM (SELECT place, id, time FROM logged)
JOIN alike USING (place)
WINDOW same AS (PARTITION BY id)
QUALIFY place <> original;
