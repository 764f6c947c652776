-- Step 4 starts from the credited events. These are the pages and credits that a report is about.

{% from "scope.sql" import is_selected %}
{% set selected %}{{ is_selected(filters, conditions) }}{% if excluding %} AND NOT excluded{% endif %}{% endset %}

CREATE OR REPLACE TEMP VIEW selected_pages AS FROM pages WHERE {{ selected }};

-- Until a window closes, the ranker whose events come sooner would lead, so only `settled` credit decides.
{% set k = "k" if excluding else "k_with_excluded" %}
CREATE OR REPLACE TEMP VIEW selected_credits AS
SELECT *, IF({{ k }} <= $most_impressions, 1 / sqrt({{ k }}), 0) AS weight, time <= $settled_until[metric + 1] AS settled
FROM credits
WHERE {{ selected }};
