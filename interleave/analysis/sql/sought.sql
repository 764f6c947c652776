-- Step 2, for a group of files: what events ask of their pages, where no earlier report has kept the answer.

SELECT DISTINCT file_of(page) AS file, row_of(page)::INTEGER AS row, item, reported
FROM named
{% if kept %}ANTI JOIN (SELECT *, place AS page FROM finds) USING (page, item, reported){% endif %}
ORDER BY file, row;
