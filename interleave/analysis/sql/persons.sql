-- Which account each guest belongs to. `persons.py` follows these links to their ends.

-- A guest keeps its first account. One that has a crowd of guests, or stands for a missing id, is nobody's own.
WITH firsts AS (
    SELECT guest, arg_min(account, (time, place)) AS account, min(time) AS time
    FROM aliases
    WHERE NOT list_contains($placeholders, spelling(guest))
    GROUP BY guest, list_contains($placeholders, spelling(account))
)
SELECT guest, account,
    list_contains($placeholders, spelling(account)) OR count(*) OVER (PARTITION BY account) > $most_guests AS shared
FROM firsts
WHERE time <= $aliases_until;
