-- What each slot earned, for an export's plain tables. An impression's slots add up to its credit, also under a rule
-- that is no sum.

CREATE TEMP TABLE slot_credits AS
WITH own AS (
    SELECT page, metric, slot, meeting, {{ "meeting" if multileaved else "pair" }} AS pair, earned.value,
        sign * earned.credit * {{ "1" if "credit" in by_page else "coalesce(by_credit, 0)" }} AS own
    FROM earned
    JOIN touched USING (page)
    JOIN scales USING (metric)
    CROSS JOIN range({{ meetings }}) AS meetings(meeting)
    LEFT JOIN worth USING (page, slot, meeting)
    WHERE earned.value IS NOT NULL AND NOT excluded
),
shared AS (
    SELECT *, sum(own) OVER (PARTITION BY page, metric, meeting) AS summed
    FROM own
    LEFT JOIN (SELECT page, metric, pair, credit FROM credits) USING (page, metric, pair)
)
SELECT page, metric, slot, any_value(value) AS scale,
    list(
        CASE WHEN credit IS NULL OR own = 0 THEN 0 WHEN abs(summed) < 1e-11 OR abs(credit - summed) < 1e-11 THEN own
             ELSE own * credit / summed END
        ORDER BY meeting
    ) AS credits
FROM shared
GROUP BY page, metric, slot;
