"""The form that creates an experiment, anew or as a copy: from its fields to a definition, and back."""

from collections.abc import Container
from functools import partial
from typing import Any

import msgspec

from interleave.base.errors import InputError
from interleave.crediting import RULES
from interleave.experiment.definition import CLICK, DAY, MIXED, Definition, End, Experiment, Metric, define
from interleave.mixing import METHODS
from interleave_service.dashboard import forms
from interleave_service.dashboard.forms import Form, Parser, Reader, Step, Values, plain
from interleave_service.store import experiments

NAME_TAKEN = "An experiment has this name already. Choose another."

_TEXTS = ("name", "description", "owner", "design", "layer", "assignment")
_PERCENTAGES = ("traffic", "alpha", "margin")
_SWITCHES = ("auto_pause", "trust_positions", "simulated")
_AS_THEY_ARE = (*_TEXTS, *_PERCENTAGES, *_SWITCHES, "tags", "offline", "method", "credit", "min_days", "preview")
_DIRECTIONS = ("fewer", "more")
_METRIC = ("event", "window", "cap", "transform", "combine", "better", "min_value", "weights")
METRIC_FIELDS = (*_METRIC, "window_unit", "metric_name")
METRIC_STEPS = [
    Step(["weights", "metric_name", "event"]),
    Step(["window"]),
    Step(["transform"], ["cap"]),
    Step(["combine"], ["cap"]),
]
_STEPS = [
    Step(["rankers"]),
    Step(["credit", "method"]),
    *METRIC_STEPS,
    Step(["metrics"], after=["event"]),
    Step(["plain", "plain_share"]),
    Step(["guardrails"], after=["event", "plain", "plain_share"]),
    *(Step([better], after=["event", "metrics", "guardrails"]) for better in _DIRECTIONS),
    Step(["wait"]),
    Step(["min_days"]),
    Step(["layer"]),
    Step(["preview"], after=["rankers"]),
]


def definition_of(form: Form, source: Experiment | None = None, taken: Container[str] = ()) -> Definition:
    """What the form asks for, or a FormError. A copy keeps those details of its `source` that have no field."""
    measure = "impressions" if form.get("end_in") == "impressions" else "days"
    parsers: dict[str, Parser] = {
        **{name: forms.text(Definition, name) for name in _TEXTS},
        **{name: forms.percentage(Definition, name) for name in _PERCENTAGES},
        **{name: forms.names(Definition, name) for name in ("rankers", "tags")},
        **dict.fromkeys((*_SWITCHES, "every_pair"), bool),
        **dict.fromkeys(("metrics", "guardrails", *_DIRECTIONS), _events),
        **metric_parsers(form),
        "offline": offline_names,
        "preview": preview_units,
        "method": lambda typed: METHODS[typed].name,
        "credit": lambda typed: RULES[typed].name,
        "min_days": forms.number(Definition, "min_days"),
        "end": lambda typed: {measure: forms.number(End, measure)(typed)},
        "wait": forms.duration(form.get("wait_unit")),
        "plain": str,
    }
    required, first = ["name", "rankers"], form_of(source) if source else new_form()
    altered = {name for name, typed in form.items() if typed not in ("", first.get(name))}
    if form.get("plain") in ("control", "all") or (form.get("plain") and "plain_share" in altered):
        parsers["plain_share"] = _plain_share
        required.append("plain_share")
    reader = Reader(form, parsers, required)
    if "plain_share" in altered and not form.get("plain"):
        reader.faults["plain_share"] = "There are no plain arms to get this share. Choose some, or leave it empty."
    if altered & {"wait", "wait_unit"} and form.get("wait") and not form.get("end"):
        reader.faults["wait"] = "There is no planned end to wait after. Enter one, or leave this empty."
    if altered.intersection(METRIC_FIELDS):
        check_metric(reader)
    if form.get("name") in taken:
        reader.faults["name"] = NAME_TAKEN
    if form.get("offline") == "":
        reader.values["offline"] = []
    for name, listed in _lists(source).items() if source else ():
        if form.get(name) == ", ".join(listed):
            reader.values[name] = listed  # a name may hold a comma itself
    return reader.build(partial(_definition, source), _STEPS)


def metric_parsers(form: Form) -> dict[str, Parser]:
    return {
        **{name: forms.text(Metric, name) for name in ("transform", "combine", "better")},
        **{name: forms.number(Metric, name) for name in ("cap", "min_value")},
        "event": forms.text(Metric, "type"),
        "metric_name": forms.text(Metric, "name"),
        "window": forms.duration(form.get("window_unit")),
        "weights": forms.pairs(Metric, "weights", "click=1", forms.as_number),
    }


def check_metric(reader: Reader) -> None:
    """What the API takes, but is a slip when it is typed."""
    values = reader.values
    if len(forms.split(event := values.get("event", CLICK))) > 1:
        reader.faults["event"] = "Name one event. To count several as one, give them weights."
        del values["event"]
    elif event == CLICK and "cap" in values and values.keys().isdisjoint(["min_value", "metric_name", "weights"]):
        reader.faults["cap"] = (
            "A plain click has no value to cap, so none would count. Name an event that has one, such as purchase. "
            "If your clicks do carry values, give the metric a name of its own."
        )
        del values["cap"]


def metric_of(values: Values) -> dict[str, Any]:
    fields = {name: values[name] for name in _METRIC if name in values} | {"name": values.get("metric_name")}
    if "weights" in fields and fields.get("event") == CLICK:
        del fields["event"]  # a new form holds it
    return fields


def offline_names(typed: str) -> list[str]:
    names: list[str] = forms.names(Definition, "offline")(typed)
    experiments.check_offline(names)
    return names


preview_units = forms.pairs(Definition, "preview", "qa-1=mixed")


def _events(typed: str) -> list[str]:
    return list(map(forms.text(Metric, "type"), forms.split(typed)))


def _plain_share(typed: str) -> float:
    share = forms.as_number(typed.removesuffix("%")) / 100
    if not 0.0001 <= share <= 0.9999:
        raise InputError("enter a percentage from 0.01 to 99.99, so that every arm has units")
    return share


def _definition(source: Experiment | None, values: Values) -> Definition:
    """Stand-ins take the place of a wrong name and wrong rankers, so that the other fields are still checked."""
    rankers = values.get("rankers", ["control", "challenger"])
    known = {each.event: each for each in source.metrics + source.guardrails} if source else {}
    further, guardrails = (
        [_further(known.get(event, Metric(event))) for event in values.get(name, [])]
        for name in ("metrics", "guardrails")
    )
    metrics = [metric_of(values), *further]
    for better in _DIRECTIONS:
        _mark(better, values.get(better, []), metrics + guardrails)
    fields = {"name": "unnamed"} | {name: values[name] for name in _AS_THEY_ARE if name in values}
    if "end" in values:
        fields["end"] = values["end"] | ({"wait": values["wait"]} if "wait" in values else {})
    forms.check_count(Definition, "metrics", len(metrics))
    forms.check_count(Definition, "guardrails", len(guardrails))
    definition = define(
        **fields,
        rankers=rankers,
        metrics=metrics,
        guardrails=guardrails,
        arms=_arms(values, rankers, source),
        retire=False if "every_pair" in values else None,
    )
    experiments.check(definition)
    return definition


def _further(metric: Metric) -> dict[str, Any]:
    return {name: value for name, value in msgspec.to_builtins(metric).items() if name != "better"}


def _mark(better: str, events: list[str], metrics: list[dict[str, Any]]) -> None:
    by_event = {metric.get("name") or metric.get("event", CLICK): metric for metric in metrics}
    for event in events:
        if event not in by_event:
            raise InputError(f"{better} is better for {event!r}, but that is none of the events: {', '.join(by_event)}")
        if by_event[event].setdefault("better", better) != better:
            raise InputError(f"more and fewer cannot both be better for {event!r}")


def _arms(values: Values, rankers: list[str], source: Experiment | None) -> dict[str, float]:
    if source and values.get("plain") == "same":
        # A ranker that stays keeps its arm, and a new one takes that of the one it replaces.
        gone = [each for each in source.rankers if each not in rankers]
        heirs = dict(zip(gone, (each for each in rankers if each not in source.rankers)))
        arms = {heirs.get(arm, arm): share for arm, share in source.arms.items() if arm in heirs or arm not in gone}
        if len(arms) == 1:
            raise InputError("none of the original's plain arms is left; choose others, or none")
        if (share := values.get("plain_share")) is None and len(arms) == len(source.arms):
            return arms
        share, weight = share or _share_of_plain(source), sum(arms.values()) - arms[MIXED]
        return {arm: 1 - share if arm == MIXED else share * each / weight for arm, each in arms.items()}
    alone = {"control": rankers[:1], "all": rankers}.get(values.get("plain", ""), [])
    if not alone:
        return {MIXED: 1.0}
    return {MIXED: 1 - values["plain_share"]} | dict.fromkeys(alone, values["plain_share"] / len(alone))


def _share_of_plain(definition: Definition) -> float:
    return 1 - definition.arms[MIXED] / sum(definition.arms.values())


def new_form() -> Form:
    """What the form holds at first."""
    return form_of(Definition(name="", rankers=[], end=End(days=14)))


def form_of(definition: Definition) -> Form:
    """The fields that ask for this definition."""
    first, end, least = definition.metrics[0], definition.end or End(days=1), definition.min_days
    form = {name: getattr(definition, name) or "" for name in (*_TEXTS, "method", "credit")}
    form |= {name: plain(100 * getattr(definition, name)) for name in _PERCENTAGES}
    form |= {name: ", ".join(listed) for name, listed in _lists(definition).items()}
    form |= {name: "on" for name in _SWITCHES if getattr(definition, name)}
    form |= {name: getattr(first, name) or "" for name in ("transform", "better")}
    form |= {"event": first.type or "", "metric_name": first.name or ""}
    form |= _duration("window", first.seconds) | _duration("wait", end.seconds)
    if len(definition.rankers) <= 2:
        form["design"] = "duels"  # the design of two rankers meant nothing, so a third should not inherit it
    if definition.method in METHODS and definition.credit == METHODS[definition.method].rule:
        form["credit"] = ""
    if definition.dueling and definition.retire is False:
        form["every_pair"] = "on"
    return form | {
        "rankers": "\n".join(definition.rankers),
        "preview": "\n".join(f"{unit}={arm}" for unit, arm in definition.preview.items()),
        "cap": plain(first.cap) if first.cap else "",
        "min_value": "" if first.min_value is None else plain(first.min_value),
        "weights": ", ".join(f"{type}={plain(weight)}" for type, weight in (first.weights or {}).items()),
        "combine": "max" if first.combine == "max" else "",
        "end": plain(end.days or end.impressions or 0) if definition.end else "",
        "end_in": "impressions" if end.impressions else "days",
        "min_days": plain(least) if least is not None and (least or definition.default_min_days) else "",
        "plain": "same" if len(definition.arms) > 1 else "",
        "plain_share": plain(round(100 * _share_of_plain(definition), 4) or 20),
    }


def _lists(definition: Definition) -> dict[str, list[str]]:
    further = definition.metrics[1:]
    return {
        "tags": definition.tags,
        "offline": definition.offline,
        "metrics": [each.event for each in further],
        "guardrails": [each.event for each in definition.guardrails],
    } | {way: [each.event for each in further + definition.guardrails if each.better == way] for way in _DIRECTIONS}


def _duration(name: str, seconds: float) -> Form:
    unit, size = next((each for each in (("d", DAY), ("h", 3_600), ("m", 60)) if seconds % each[1] == 0), ("s", 1))
    return {name: plain(seconds / size), f"{name}_unit": unit}
