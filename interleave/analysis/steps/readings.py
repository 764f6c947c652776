"""The ways in which one log is credited: by the experiment's rule, for the report's other figures, and for doubts."""

import re

from msgspec import Struct
from msgspec.structs import replace

from interleave.analysis.verdict.crowding import TAKEN
from interleave.analysis.verdict.doubts import DOUBTS, Doubt
from interleave.crediting import RULES, Rule
from interleave.crediting.rules import LOGGED
from interleave.experiment.definition import Experiment


class Reading(Struct, frozen=True):
    """A column of credit. `rule` is a key of `rules_of`, and the SQL is that of a `Doubt`.

    Its `base` is the first reading that credits the same events in the same way, so that this is worked out once.
    """

    name: str
    rule: str = "credit"
    transformed: bool = True
    events: str = "counted"
    weight: str = ""
    adds: str = ""
    apart: str = ""
    base: str = ""


def rules_of(experiment: Experiment, other_rule: str | None) -> dict[str, Rule]:
    names = {"credit": experiment.credit, "recredited": other_rule}
    rules = {column: LOGGED if name == LOGGED.name else RULES[name] for column, name in names.items() if name}
    return rules | {"taken": TAKEN} if experiment.multileaved else rules


def readings_of(experiment: Experiment, other_rule: str | None) -> list[Reading]:
    readings = [Reading(rule, rule) for rule in rules_of(experiment, other_rule)]
    if any(metric.transform for metric in experiment.metrics):
        readings.append(Reading("by_value", transformed=False))
    if needs_engagement(experiment):
        readings.append(Reading("engaged", adds="sign * lone"))
    readings += [reading for name in DOUBTS for reading in _of_doubt(DOUBTS[name])]
    first: dict[object, str] = {}
    return [
        replace(each, base=first.setdefault((each.rule, each.transformed, each.events, each.weight), each.name))
        for each in readings
    ]


def needs_engagement(experiment: Experiment) -> bool:
    return any(metric.sign < 0 for metric in experiment.metrics)


def _of_doubt(doubt: Doubt) -> list[Reading]:
    """Who loses is not known yet, so a doubt that names the `loser` is read both ways."""
    return [
        Reading(
            name,
            events=doubt.events,
            weight=doubt.weight,
            adds=re.sub(r"\bloser\b", f"({side})", doubt.adds),
            apart=doubt.apart,
        )
        for name, side in zip(doubt.columns, (1, -1))
    ]
