-- The rows of `site_rows` that concern the experiment, in their order.

SELECT site_rows.* EXCLUDE (number)
FROM site_rows
LEFT JOIN persons ON site_rows.{{ column }} = persons.unit
SEMI JOIN seen ON spelling(coalesce(person, site_rows.{{ column }})) = spelled
{% if column == "unit" %}WHERE list_contains($event_types, type){% endif %}
ORDER BY number;
