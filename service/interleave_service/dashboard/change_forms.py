"""The forms that change an experiment: its labels and metrics, its traffic, state and rollout, and its exclusions."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from interleave.base.errors import InputError
from interleave.base.times import as_seconds
from interleave.experiment import changes
from interleave.experiment.definition import Definition, Experiment, Metric, Rollout
from interleave.experiment.exclusions import NewExclusion
from interleave_service.dashboard import create_form, forms
from interleave_service.dashboard.forms import Form, Parser, Reader, Step, Values

_EDITED: dict[str, Parser] = {
    "description": forms.text(Definition, "description"),
    "owner": forms.text(Definition, "owner"),
    "tags": forms.names(Definition, "tags"),
    "traffic": forms.percentage(Definition, "traffic"),
    "offline": create_form.offline_names,
    "preview": create_form.preview_units,
    "auto_pause": bool,
    "trust_positions": bool,
}
_EMPTY: Values = msgspec.structs.asdict(Definition(name="", rankers=[], offline=[]))


def edit_form(experiment: Experiment) -> Form:
    """Each field also carries what it held when the form was opened."""
    now, new = create_form.form_of(experiment), create_form.new_form()
    shown = {name: now.get(name, "") for name in _EDITED}
    held = {f"was_{name}": value for name, value in shown.items()}
    return shown | held | {"id": experiment.id, "window": new["window"], "window_unit": new["window_unit"]}


def edit_of(form: Form, experiment: Experiment) -> Struct:
    """Only the fields that were altered, so that a form that stood open undoes nobody else's change.

    Where both changed one field, it is refused once, and the `form` learns the newer value.
    """
    altered = {name: parse for name, parse in _EDITED.items() if form.get(name, "") != form.get(f"was_{name}", "")}
    now = edit_form(experiment)
    adds = any(form.get(name, "") not in ("", now.get(name)) for name in create_form.METRIC_FIELDS)
    parsers = altered | (create_form.metric_parsers(form) if adds else {})

    def patch(values: Values) -> Struct:
        fields = {name: value for name, value in (_EMPTY | values).items() if name in altered}
        if "event" in values or "weights" in values:
            new = create_form.metric_of(values)
            repeated = experiment.added_metrics and _is_same(new, experiment.metrics[-1])
            fields["metrics"] = experiment.metrics if repeated else [*experiment.metrics, new]
            forms.check_count(Definition, "metrics", len(fields["metrics"]))
        made = _patch(form, fields)
        changes.patched(experiment, made)
        return made

    required = ["traffic"] if form.get("weights") else ["traffic", "event"]
    reader = Reader(form, parsers, required)
    if "event" in reader.values:
        create_form.check_metric(reader)
    for name in altered:
        if f"was_{name}" in form and now[name] not in (form[f"was_{name}"], form.get(name, "")):
            reader.faults[name] = f"Somebody has just changed this to {now[name]!r}. Save again to replace that."
            form[f"was_{name}"] = now[name]
    return reader.build(patch, [*create_form.METRIC_STEPS, Step(["preview"])])


def _is_same(fields: Values, metric: Metric) -> bool:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(fields, Metric) == metric
    return False


def _patch(form: Form, fields: Values) -> Struct:
    """For the experiment that the form was opened on."""
    return changes.patch_from(fields | {"id": form.get("id")})


def change_of(form: Form) -> Struct:
    """A state's button, or the traffic."""
    if "state" in form:
        return _patch(form, {"state": form["state"]})
    return Reader(form, {"traffic": _EDITED["traffic"]}, ["traffic"]).build(lambda fields: _patch(form, fields))


def rollout_form(experiment: Experiment, ranker: str | None) -> Form:
    rollout = experiment.rollout or Rollout(ranker or experiment.rankers[1], 0.1)
    return {"ranker": rollout.ranker, "share": forms.plain(100 * rollout.share)}


def rollout_of(form: Form) -> Struct:
    """A rollout stops the experiment."""
    if "undo" in form:
        return _patch(form, {"rollout": None})
    reader = Reader(form, {"ranker": str, "share": forms.percentage(Rollout, "share")}, ["ranker", "share"])
    return reader.build(lambda rollout: _patch(form, {"state": "stopped", "rollout": rollout}))


def exclusion_of(form: Form) -> NewExclusion:
    parsers: dict[str, Parser] = {name: forms.text(NewExclusion, name) for name in ("unit", "reason")}
    parsers |= dict.fromkeys(("since", "until"), _moment)
    reader = Reader(form, parsers, ["reason"] if form.get("unit") else ["reason", "since", "until"])
    if not any(form.get(name) for name in ("unit", "since", "until")):
        reader.faults["since"] = "Enter a span of time here, or a unit below."
        del reader.faults["until"]
    # A link gives a unit's id exactly. One that was typed or pasted has such a space by mistake.
    if (unit := form.get("unit", "")) != unit.strip() and not form.get("exact"):
        reader.faults["unit"] = (
            "This begins or ends with a space, so it would name another unit. Remove the space. "
            "If the id does hold it, open the unit's page and exclude it there."
        )
    return reader.build(_exclusion, [Step(["unit", "until", "since"])])


def _moment(typed: str) -> float:
    if (seconds := as_seconds(typed, "this")) < 1e9 and typed.replace(".", "").isdigit():
        raise InputError(f"{typed} alone would be seconds since 1970; enter the date too, as in 2026-03-01 14:00")
    return seconds


def _exclusion(values: Values) -> NewExclusion:
    asked = NewExclusion(**{"reason": "unstated"} | values)
    asked.recorded("", 0)  # its rules are checked here
    return asked


def confirm_deletion(form: Form, experiment: Experiment) -> None:
    if form.get("name") != experiment.name:
        raise forms.FormError({"name": f"To delete it, type its name exactly: {experiment.name}"})
