"""What may change in an experiment that has begun, and why the rest may not."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from interleave.base.errors import InputError
from interleave.experiment.definition import Definition, Experiment, Metric, Rollout, State, create

SERVING = ("state", "rollout")  # they say what is served now, and are no part of the definition
CHANGEABLE = (
    *SERVING,
    "traffic",
    "preview",
    "description",
    "owner",
    "tags",
    "offline",
    "auto_pause",
    "trust_positions",
)
# What the service itself records. A request may hold these, so that an answer can be sent back, and never sets them.
RECORDED = [name for name in Experiment.__struct_fields__ if name not in (*Definition.__struct_fields__, *SERVING)]
_OPEN_IF_EMPTY = ("salt", "credit", "design", "retire")  # they then match whatever they became

NAME_RULE = "a name of ASCII letters, digits, `_`, `.` and `-` that starts with a letter or digit"
_ONE_COMPARISON = "the pages so far and those to come would be of different comparisons"
_OTHER_UNITS = "units would move in or out, and bring what they have seen with them"
_CHOSEN_LATE = "a test that is chosen after seeing the data no longer keeps its error rate"
_REASONS = {
    "name": "pages, events and clients know the experiment by it",
    "simulated": "it says what the traffic so far was",
    **dict.fromkeys(("rankers", "method", "design", "retire"), _ONE_COMPARISON),
    **dict.fromkeys(("layer", "arms", "assignment", "salt"), _OTHER_UNITS),
}

Wanted: Any = msgspec.defstruct(
    "Wanted",
    [
        ("state", State | UnsetType, UNSET),
        ("rollout", Rollout | UnsetType | None, UNSET),
        *((name, Any, UNSET) for name in RECORDED),
    ],
    bases=(Definition,),
    kw_only=True,
    module=__name__,
    namespace={
        "__doc__": "A definition, and perhaps a state and a rollout. What the service records itself is passed over."
    },
)
Patch: Any = msgspec.defstruct(
    "Patch",
    [
        (field.name, field.type | UnsetType, UNSET)
        for field in msgspec.structs.fields(Wanted)
        if field.name not in RECORDED
    ]
    + [(name, Any, UNSET) for name in RECORDED],
    forbid_unknown_fields=True,
    module=__name__,
    namespace={"__doc__": "New values. A field that defines the comparison may only repeat the value that it has."},
)


def wanted_from(fields: Mapping[str, Any]) -> Definition:
    """These fields as a checked `Wanted`."""
    return _converted(fields, Wanted)  # type: ignore[no-any-return]


def patch_from(fields: Mapping[str, Any]) -> msgspec.Struct:
    """These fields as a checked `Patch`."""
    return _converted(fields, Patch)  # type: ignore[no-any-return]


def _converted(fields: Mapping[str, Any], type_: Any) -> Any:
    try:
        return msgspec.convert(msgspec.to_builtins(fields), type_)
    except (msgspec.ValidationError, TypeError) as error:
        cause = re.sub(r"`str` matching regex .*( - at `\$\.(?:name|layer)`)", rf"{NAME_RULE}\1", str(error))
        raise InputError(cause) from None


def given(patch: msgspec.Struct) -> dict[str, Any]:
    """The fields that a request sets."""
    return {
        name: value
        for name, value in msgspec.structs.asdict(patch).items()
        if value is not UNSET and name not in RECORDED
    }


def patched(experiment: Experiment, patch: msgspec.Struct) -> dict[str, Any]:
    """The patch's fields that differ from the experiment's. New metrics and previews must fit the rest."""
    fields = _differing(experiment, given(patch))
    if "metrics" in fields or "preview" in fields:
        wanted_from({name: getattr(experiment, name) for name in Definition.__struct_fields__} | fields)
    return fields


def redefined(experiment: Experiment, wanted: Definition) -> dict[str, Any]:
    """The fields that differ from a whole definition, without those that would undo what the service has done."""
    asked, new = given(wanted), create(wanted)
    names = [name for name, value in asked.items() if name not in _OPEN_IF_EMPTY or value not in ("", None)]
    values = {name: asked[name] if name in SERVING else getattr(new, name) for name in names}
    fields = _differing(experiment, values)
    if wanted.min_days is None and not experiment.min_days:
        fields.pop("min_days", None)  # a stored 0 may have been the default of its day
    if experiment.note and fields.get("state") != "stopped":
        fields.pop("state", None)
    # TOML has no null. So a definition that sets the state speaks for the rollout too, and any other leaves it alone.
    if experiment.rollout and "rollout" not in asked and asked.get("state") == fields.get("state", experiment.state):
        fields["rollout"] = None
    if experiment.auto_paused:
        fields.pop("auto_pause", None)
    return fields


def _differing(experiment: Experiment, values: dict[str, Any]) -> dict[str, Any]:
    fields = {name: value for name, value in values.items() if value != getattr(experiment, name)}
    if len(experiment.rankers) == 2:
        fields.pop("design", None)  # all designs are one then
    return fields


class Difference(Struct, frozen=True):
    """A field whose value was `old`, and is `new`."""

    field: str
    old: Any
    new: Any

    @property
    def span(self) -> str:
        """Both values, as JSON."""
        old, new = (msgspec.json.format(msgspec.json.encode(each), indent=0).decode() for each in (self.old, self.new))
        return f"from {old} to {new}"


def differences(experiment: Experiment, fields: dict[str, Any]) -> list[Difference]:
    return [Difference(name, getattr(experiment, name), value) for name, value in fields.items()]


def require_harmless(experiment: Experiment, fields: dict[str, Any]) -> None:
    """Refuse new values that would void the result, with the reason for each."""
    refused = []
    for each in differences(experiment, fields):
        if each.field == "metrics":
            reason = _why_not(experiment.metrics, each.new)
        else:
            reason = None if each.field in CHANGEABLE else _REASONS.get(each.field, _CHOSEN_LATE)
        if reason:
            refused.append(f"`{each.field}` cannot change{'' if each.field == 'salt' else f' {each.span}'}: {reason}")
    if refused:
        raise InputError(f"that would void the result. {'. '.join(refused)}. Create an experiment under a new name.")


def _why_not(old: list[Metric], new: list[Metric]) -> str | None:
    if new[0] != old[0]:
        return f"the first metric decides, and {_CHOSEN_LATE}"
    if new[: len(old)] != old:
        return "metrics can be added at the end, but to drop, move or alter one would hide what it showed"
    return None
