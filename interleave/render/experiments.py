"""Experiments, and what `apply` did to them, as text for a terminal."""

import time
from collections.abc import Sequence

from interleave.experiment import Experiment, Rollout
from interleave.protocol import Outcome
from interleave.render.figures import moment
from interleave.render.terminal import printable, table

_SIGNS = {"created": "+", "updated": "~", "unchanged": "="}


def listing_text(experiments: Sequence[Experiment]) -> str:
    header = ["name", "state", "traffic", "created", "owner", "tags", "rankers"]
    rows = [
        [
            each.name,
            "rolled out" if each.rollout else each.state,
            f"{100 * (each.rollout.share if each.rollout else each.traffic):.4g}%",
            _day(each.created),
            each.owner,
            ", ".join(each.tags),
            ", ".join(each.rankers),
        ]
        for each in experiments
    ]
    return table([header, *rows], text=(0, 1, 3, 4, 5, 6)) or "No experiments."


def status_lines(experiment: Experiment) -> list[str]:
    """What the service has recorded, beside the definition."""
    lines = [f"{experiment.name} is {experiment.state}. It was created on {_day(experiment.created)}.", experiment.note]
    lines += [f"The metric {event} was added on {_day(when)}." for event, when in experiment.added_metrics.items()]
    lines += [f"The ranker {name} has retired." for name in experiment.retired]
    lines += [f"The exclusion {each.id} stands: {each.reason}" for each in experiment.exclusions]
    lines += [f"{moment(each.time)}: {serving(experiment, each.rollout)}" for each in experiment.rollouts]
    return [printable(line) for line in lines if line]


def serving(experiment: Experiment, rollout: Rollout | None) -> str:
    """Who gets which ranker once the experiment has stopped."""
    control = experiment.rankers[0]
    if rollout is None:
        return f"No ranker is rolled out, so everyone gets {control}."
    if rollout.share == 1:
        return f"Everyone gets {rollout.ranker}."
    return f"{100 * rollout.share:.4g}% of units get {rollout.ranker}, and the others get {control}."


def outcomes_text(outcomes: Sequence[Outcome], dry_run: bool) -> str:
    lines = []
    for each in outcomes:
        action = f"would be {each.action}" if dry_run and each.action != "unchanged" else each.action
        state = "" if each.state == "running" else f" ({'. '.join(filter(None, [each.state, each.note]))})"
        lines.append(f"{_SIGNS[each.action]} {each.name}: {action}{state}")
        lines += [f"    {difference.field}: {difference.span}" for difference in each.differences]
    if dry_run:
        lines.append("This was a dry run: nothing was changed.")
    return "\n".join(map(printable, lines))


def _day(seconds: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(seconds))
