"""A preference in one line."""

from interleave.stats import Preference
from interleave.wording.figures import p_value, percent, span


def preference_text(preference: Preference) -> str:
    share = f"{percent(preference.estimate)} to B ({span(preference.interval)})"
    p = p_value(preference.p_value)
    return f"{share}, p {p if p.startswith('<') else f'= {p}'}, {preference.units:,} units"
