-- Which of these keys any page has, where there are too many to list.

SELECT DISTINCT name FROM (SELECT unnest(json_keys(context)) AS name FROM pages) WHERE list_contains($names, name);
