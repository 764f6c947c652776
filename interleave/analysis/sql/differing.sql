-- Which of the other readings make any difference to the credits that a report is about.

SELECT {% for reading in readings[1:] %}bool_or("{{ reading.name }}" IS NOT NULL OR ({{ reading.apart or "false" }})),{% endfor %}
FROM selected_credits;
