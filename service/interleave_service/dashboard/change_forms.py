"""The forms that change an experiment: its labels and metrics, its traffic, state and rollout, and its exclusions."""

from functools import partial

import msgspec
from msgspec import Struct

from interleave import changes
from interleave.base.errors import InputError
from interleave.base.times import as_seconds
from interleave.exclusions import NewExclusion
from interleave.experiment import Definition, Experiment, Rollout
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
    """Only the fields that were altered, so that a form that stood open undoes nobody else's change."""
    altered = {name: parse for name, parse in _EDITED.items() if form.get(name, "") != form.get(f"was_{name}", "")}
    adds = any(form.get(name) for name in ("event", "cap", "min_value", "metric_name", "weights"))
    parsers = altered | (create_form.metric_parsers(form) if adds else {})

    def patch(values: Values) -> Struct:
        fields = {name: value for name, value in (_EMPTY | values).items() if name in altered}
        if "event" in values or "weights" in values:
            fields["metrics"] = [*experiment.metrics, create_form.metric_of(values)]
            forms.check_count(Definition, "metrics", len(fields["metrics"]))
        made = changes.patch_from(fields | {"id": form.get("id", experiment.id)})
        changes.patched(experiment, made)
        return made

    required = ["traffic"] if form.get("weights") else ["traffic", "event"]
    return Reader(form, parsers, required).build(patch, [*create_form.METRIC_STEPS, Step(["preview"])])


def change_of(form: Form) -> Struct:
    """A state's button, or the traffic."""
    if "state" in form:
        return changes.patch_from({"state": form["state"]})
    return Reader(form, {"traffic": _EDITED["traffic"]}, ["traffic"]).build(changes.patch_from)


def rollout_form(experiment: Experiment, ranker: str | None) -> Form:
    rollout = experiment.rollout or Rollout(ranker or experiment.rankers[1], 0.1)
    return {"ranker": rollout.ranker, "share": forms.plain(100 * rollout.share)}


def rollout_of(form: Form) -> Struct:
    """A rollout stops the experiment."""
    if "undo" in form:
        return changes.patch_from({"rollout": None})
    reader = Reader(form, {"ranker": str, "share": forms.percentage(Rollout, "share")}, ["ranker", "share"])
    return reader.build(lambda rollout: changes.patch_from({"state": "stopped", "rollout": rollout}))


def exclusion_of(form: Form) -> NewExclusion:
    parsers: dict[str, Parser] = {name: forms.text(NewExclusion, name) for name in ("unit", "reason")}
    parsers |= dict.fromkeys(("since", "until"), partial(as_seconds, what="this"))
    reader = Reader(form, parsers, ["reason"] if form.get("unit") else ["reason", "since", "until"])
    if not any(form.get(name) for name in ("unit", "since", "until")):
        reader.faults["since"] = "Enter a span of time here, or a unit below."
        del reader.faults["until"]
    return reader.build(_exclusion, [Step(["unit", "until", "since"])])


def _exclusion(values: Values) -> NewExclusion:
    asked = NewExclusion(**{"reason": "unstated"} | values)
    asked.recorded("", 0)  # its rules are checked here
    return asked


def confirm_deletion(form: Form, experiment: Experiment) -> None:
    if form.get("id", experiment.id) != experiment.id:
        raise InputError("that experiment is gone already, and this is a new one of the same name")
    if form.get("name") != experiment.name:
        raise forms.FormError({"name": f"To delete it, type its name exactly: {experiment.name}"})
