-- For each layout, its two rankers `a` and `b`, and `teams` as an impression has them: 0 for a, 1 for b, or -.
--
-- $digits gives each of $letters its ranker's number, or ? if it is a stray label.
CREATE TABLE duels AS
WITH numbered AS (
    SELECT
        labels,
        named,
        translate(labels, $letters, $digits) AS digits,
        list_sort(list_distinct(regexp_extract_all(digits || translate(named, $letters, $digits), '\d'))) AS met,
        -- A stray label may stand for the team that the page lacks, and the other must not earn alone.
        len(met) > 1 OR ($rankers = 2 AND NOT contains(digits, '?')) AS is_duel,
        if(len(met) > 1, met[1] || met[-1], '01') AS pair
    FROM layouts
)

SELECT
    labels,
    named,
    len(met) > 2 AS is_multileave,
    pair[1]::INTEGER AS a,
    pair[2]::INTEGER AS b,
    if(is_duel, translate(digits, pair || '@? ', '01---'), repeat('-', length(labels))) AS teams,
    -- The column `credit` favours ranker_b, whichever is the control.
    if(translate(named[1], $letters, $digits) > translate(named[2], $letters, $digits), -1, 1) AS credit_sign
FROM numbered;

-- The first row of a page with more than two rankers.
SELECT min(place)
FROM rows
SEMI JOIN (FROM pages SEMI JOIN (FROM duels WHERE is_multileave) USING (labels, named)) USING (unit, impression)
HAVING count(*) > 0;

SELECT bool_or(a > 0) AS challengers_meet FROM duels;
