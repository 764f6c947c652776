"""How long a simulation must run to reach an experiment's planned end."""

import math

from interleave.base.errors import InputError
from interleave.experiment.definition import CLICK, DAY, Definition


def searches_to_end(definition: Definition, per_day: float) -> int | None:
    """None without an end. Where only some units take part there are a few to spare, which the report leaves out."""
    end, share = definition.end, definition.traffic
    if end is None:
        return None
    if not share:
        raise InputError("an experiment with no traffic never reaches its end")
    wanted = end.impressions or 0
    if share < 1 and wanted:
        wanted = math.ceil(1.05 * wanted + 20 * math.sqrt(wanted))
    return max(math.ceil(wanted / share), math.ceil((end.days or definition.min_days or 0) * per_day))


def days_after_end(definition: Definition) -> float:
    """Until every metric has taken its final look."""
    if definition.end is None:
        return 0.0
    return max([definition.end.seconds, *(each.seconds for each in definition.metrics if each.event != CLICK)]) / DAY
