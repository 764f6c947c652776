"""Experiments as code: reading a TOML file of definitions, and writing one."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from interleave.base import limits
from interleave.base.errors import InputError
from interleave.experiment.changes import wanted_from
from interleave.experiment.definition import Definition, Experiment

_LAYOUT = "each experiment begins with the line [[experiments]], or [experiments.NAME]"


def read_definitions(path: Path) -> list[Definition]:
    """The checked entries of a file. An error names the file, and the line or the experiment and its field."""
    if path.stat().st_size > limits.BODY_BYTES:
        raise InputError(f"{path} is larger than the limit of {limits.BODY_BYTES:,} bytes")
    try:
        return checked(_entries(tomllib.loads(path.read_text(encoding="utf-8-sig"))))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8, which TOML must be; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{path}: {error}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply") from None


def _entries(document: dict[str, Any]) -> list[Any]:
    if unknown := [key for key in document if key != "experiments"]:
        raise InputError(f"`{unknown[0]!s:.100}` is not known at the top of the file; {_LAYOUT}")
    entries = document.get("experiments")
    if isinstance(entries, dict) and all(isinstance(each, dict) for each in entries.values()):
        for name, fields in entries.items():
            if fields.setdefault("name", name) != name:
                raise InputError(f"the table [experiments.{name}] has another `name`, {fields['name']!r}")
        entries = list(entries.values())
    if not entries or not isinstance(entries, list):
        raise InputError(f"there is no list of `experiments`; {_LAYOUT}")
    return entries


def checked(entries: Iterable[Mapping[str, Any]]) -> list[Definition]:
    wanted = []
    for number, fields in enumerate(entries, 1):
        try:
            wanted.append(wanted_from(fields))
        except InputError as error:
            name = fields.get("name") if isinstance(fields, Mapping) else None
            raise InputError(f"experiment {number if name is None else repr(name)}: {error}") from None
    return wanted


def as_toml(experiment: Experiment) -> str:
    """An entry that `apply` reads as this definition. It leaves out the salt, which is a secret."""
    fields = {name: getattr(experiment, name) for name in Definition.__struct_fields__ if name != "salt"}
    if experiment.rollout:
        fields |= {"state": experiment.state, "rollout": experiment.rollout}
    return msgspec.toml.encode({"experiments": [_without_none(msgspec.to_builtins(fields))]}).decode()


def _without_none(value: Any) -> Any:
    """TOML has no null, and None is the default wherever it may stand."""
    if isinstance(value, dict):
        return {key: _without_none(each) for key, each in value.items() if each is not None}
    return list(map(_without_none, value)) if isinstance(value, list) else value
