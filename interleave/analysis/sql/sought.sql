-- Step 2, for a group of files: what events ask of their pages. A file is left out if all its answers were kept.

SELECT DISTINCT file_of(page) AS file, row_of(page)::INTEGER AS row, item, reported
FROM named
{% if kept %}
WHERE file_of(page) IN (SELECT file_of(page) FROM named ANTI JOIN (SELECT *, place AS page FROM finds) USING (page, item, reported))
{% endif %}
ORDER BY file, row;
