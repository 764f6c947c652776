-- For each layout: its rankers `a` and `b`, and `teams` as an impression has them, with 0 for a, 1 for b, or -.
-- $digits gives each of $letters its ranker's number, or ? if it is a stray label.
CREATE OR REPLACE TABLE duels AS
SELECT
    labels,
    named,
    translate(labels, $letters, $digits) AS digits,
    translate(named, $letters, $digits) AS named_digits,
    named_digits[1] > named_digits[2] AS is_turned,
    [ranker FOR ranker IN range($rankers) IF contains(digits || named_digits, ranker::VARCHAR)] AS met,
    if(len(met) > 1, met[1], 0) AS a,
    if(len(met) > 1, met[-1], 1) AS b,
    -- A stray label may stand for the team that the page lacks, and the other must not earn alone.
    len(met) > 1 OR ($rankers = 2 AND NOT contains(digits, '?')) AS is_duel,
    if(is_duel, translate(digits, concat(a, b, '_? '), '01---'), repeat('-', length(labels))) AS teams
FROM layouts;

{% if rounds is not none %}
-- No team stays on a page's tail: the slots of one team that follow its complete rounds. Team draft gives each ranker
-- one slot of a round until either runs out. Whether one runs out in a round can depend on that round's coin, so the
-- last `rounds` complete rounds go with the tail. Pages of another shape stay as they are.
{% set round = "(?:-*0-*1|-*1-*0)" %}
UPDATE duels SET teams = teams
    .regexp_replace('^({{ round }}*?){{ round }}{0,{{ rounds }}}(?:[-0]*|[-1]*)$', '\1')
    .rpad(length(teams)::INTEGER, '-');
{% endif %}

-- The first row of a page with more than two rankers.
SELECT min(place) FROM rows
SEMI JOIN (FROM pages SEMI JOIN (FROM duels WHERE len(met) > 2) USING (labels, named)) USING (unit, impression)
HAVING count(*) > 0;

SELECT bool_or(a > 0) AS challengers_meet FROM duels;
