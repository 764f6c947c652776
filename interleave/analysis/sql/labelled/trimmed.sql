-- The duels, with no team on a page's tail: the slots of one team that follow its complete rounds.
--
-- Team draft gives each ranker one slot of a round until either runs out. Whether one runs out in a round can depend on
-- that round's coin, so the last `rounds` complete rounds go with the tail. Pages of another shape stay as they are.
{% set round = "(?:-*0-*1|-*1-*0)" %}
{% set tail = round ~ "{0," ~ rounds ~ "}(?:[-0]*|[-1]*)" %}
CREATE OR REPLACE TABLE trimmed AS
SELECT *
{% if rounds is not none %}
    REPLACE (rpad(regexp_replace(teams, '^({{ round }}*?){{ tail }}$', '\1'), length(teams)::INTEGER, '-') AS teams)
{% endif %}
FROM duels;
