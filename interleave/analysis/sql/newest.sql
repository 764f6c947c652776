-- The newest of the pages that a report is about.

SELECT place FROM selected_pages ORDER BY time DESC, key LIMIT $newest;
