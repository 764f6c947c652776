-- Conditions on a row with a `unit`, a `time`, a `query` and a `context`. Other files import them.

{% macro covers(number, kind) -%}
{% if kind == "unit" %}unit = $excluded_{{ number }}{% else %}(time >= $since_{{ number }} AND time < $until_{{ number }}){% endif %}
{%- endmacro %}

{% macro is_excluded(exclusions, only="") -%}
(false{% for kind in exclusions %}{% if only in ("", kind) %} OR {{ covers(loop.index, kind) }}{% endif %}{% endfor %})
{%- endmacro %}

{% macro is_selected(filters, conditions) -%}
(true
    {%- for number in range(conditions) %} AND coalesce(context ->> $key_{{ number }}, '') = $value_{{ number }}{% endfor %}
    {%- if "since" in filters %} AND time >= $since{% endif %}
    {%- if "until" in filters %} AND time < $until{% endif %}
    {%- if "query" in filters %} AND query = $query{% endif %}
    {%- if "unit" in filters %} AND unit = $unit{% endif %}
    {%- if "exclude_units" in filters %} AND NOT list_contains($exclude_units, unit){% endif -%}
)
{%- endmacro %}

{# The values of a row's segment. "exposure" needs its `nth`. #}
{% macro segment(by) -%}
[{% for key in by %}
    {%- if key == "hour" %}strftime(make_timestamp(period(time, 3600) * 3600000000), '%Y-%m-%d %H:00')
    {%- elif key == "day" %}strftime(make_timestamp(period(time, 86400) * 86400000000), '%Y-%m-%d')
    {%- elif key == "week" %}strftime(make_timestamp(($first_day + 7 * period(time - $first_day * 86400, 604800)) * 86400000000), '%Y-%m-%d')
    {%- elif key == "exposure" %}$stages[stage(nth) + 1]
    {%- elif key == "query" %}query
    {%- else %}coalesce(context ->> $by_{{ loop.index0 }}, ''){% endif %}{{ ", " if not loop.last }}
{%- endfor %}]
{%- endmacro %}
