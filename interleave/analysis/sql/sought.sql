-- Step 2, for a group of files: what their pages must be read for, because no earlier report has kept the answer.

CREATE TEMP TABLE sought AS
SELECT *, row_number() OVER (PARTITION BY place) = 1 AS is_first_sought
FROM (
    SELECT DISTINCT page AS place, item, reported
    FROM named
    ANTI JOIN finds ON page = finds.place AND named.item = finds.item AND named.reported = finds.reported
);

SELECT DISTINCT file_of(place) FROM shapes;
SELECT DISTINCT file_of(place) FROM sought;
