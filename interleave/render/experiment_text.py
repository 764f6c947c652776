"""Experiments, and what `apply` did to them, in words."""

import time
from collections.abc import Sequence

from interleave.experiment.definition import DAY, MIXED, Experiment, Metric, Rollout
from interleave.protocol.messages import Outcome
from interleave.render.terminal import printable, table
from interleave.wording.figures import counted, moment, round_percent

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


def definition(experiment: Experiment) -> dict[str, list[str]]:
    """What was created, in words, by subject. Preview units are only counted, as their ids are for admins."""
    end, weight, control = experiment.end, sum(experiment.arms.values()), experiment.rankers[0]
    length = end and (_days(end.days) if end.days else counted(end.impressions or 0, "impression"))
    design = f", in the design {experiment.design}" * (len(experiment.rankers) > 2)
    layer = f", in the layer {experiment.layer}" * bool(experiment.layer)
    arms = [f"{arm}{' alone' * (arm != MIXED)}: {100 * each / weight:.4g}%" for arm, each in experiment.arms.items()]
    return {
        "Deciding event": [_metric(experiment.metrics[0])],
        "Further events": list(map(_metric, experiment.metrics[1:])),
        "Guardrails": list(map(_metric, experiment.guardrails)),
        "Planned end": [f"After {length}, with a wait of {_days(end.seconds / DAY)}"] if end else [],
        "Fewest days": [f"{experiment.min_days:g}"],
        "Error rate": [round_percent(experiment.alpha)],
        "Equivalent": [f"From {round_percent(0.5 - experiment.margin)} to {round_percent(0.5 + experiment.margin)}"],
        "Traffic": [f"{round_percent(experiment.traffic)} of units{layer}"]
        + ["Assigned by your own flag system"] * (experiment.assignment == "host"),
        "Arms": arms if len(arms) > 1 else ["Only mixed pages"],
        "Mixing": [f"{experiment.method} with {experiment.credit} credit{design}", f"The control is {control}"]
        + ["Beaten rankers retire"] * experiment.retire
        + ["A win needs no positions"] * experiment.trust_positions,
        "Pauses by itself": ["Yes" if experiment.auto_pause else "No"],
        "Offline metrics": [", ".join(experiment.offline)] * bool(experiment.offline),
        "Preview units": [str(len(experiment.preview))] * bool(experiment.preview),
        "Created": [moment(experiment.created)],
    }


def _metric(metric: Metric) -> str:
    weighted = ", ".join(f"{type} × {weight:g}" for type, weight in (metric.weights or {}).items())
    parts = [
        f"{metric.event} ({weighted or metric.type})" if metric.name else metric.event,
        f"within {_days(metric.seconds / DAY)}",
        metric.min_value is not None and f"from a value of {metric.min_value:.12g}",
        metric.cap and f"values capped at {metric.cap:.12g}",
        metric.combine == "max" and "the highest counts",
        metric.transform and "by square roots",
        metric.better and f"{metric.better} is better",
    ]
    return ", ".join(part for part in parts if isinstance(part, str))


def _days(days: float) -> str:
    """A setting is not rounded."""
    seconds = round(days * DAY, 3)
    units = (("day", 86_400), ("hour", 3_600), ("minute", 60))
    whole = (counted(int(seconds // size), unit) for unit, size in units if seconds and not seconds % size)
    return next(whole, f"{seconds:.12g} seconds")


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
