"""Reading a form, with a plain sentence for each wrong field. The limits and rules are those of the API's types."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl

import msgspec
from msgspec import Struct, inspect
from starlette.requests import Request

from interleave.base.errors import InputError
from interleave.experiment.changes import NAME_RULE
from interleave_service.dashboard.rendering import TIME_UNITS
from interleave_service.web.bodies import read_bytes

T = TypeVar("T")

FORM_BYTES = 64 * 2**10
_VERBATIM = ("ranker", "unit")  # they name something that exists, which may begin or end with a space

Form = dict[str, str]
Values = dict[str, Any]
Parser = Callable[[str], Any]


class Step(NamedTuple):
    """`fields` that are checked together, and only if the fields that they come `after` are right."""

    fields: list[str]
    after: Sequence[str] = ()


class FormError(InputError):
    """`faults` has a sentence for each wrong field. One that is about no field stands under ""."""

    def __init__(self, faults: dict[str, str]) -> None:
        super().__init__(" ".join(faults.values()))
        self.faults = faults


async def read_form(request: Request) -> Form:
    """The fields in the page's order, without the spaces around what was typed."""
    fields = parse_qsl((await read_bytes(request, FORM_BYTES)).decode(errors="replace"), keep_blank_values=True)
    return {name: value if name in _VERBATIM else value.strip().replace("\r\n", "\n") for name, value in fields}


def sentence(error: Exception) -> str:
    cause = re.sub(r" - at `\$[^`]*`$", "", str(error)).replace("`", "").replace("min_days", "fewest days")
    first = cause.partition(" ")[0]
    return (cause[:1].upper() + cause[1:] if first.isalpha() else cause).removesuffix(".") + "."


class Reader:
    """Gathers the `values` of the fields that are filled in and right, and the `faults` of the wrong ones."""

    def __init__(self, form: Form, parsers: Mapping[str, Parser], required: Sequence[str] = ()) -> None:
        self.values: Values = {}
        self.faults: dict[str, str] = {}
        for name, parse in parsers.items():
            try:
                if form.get(name):
                    self.values[name] = parse(form[name])
                elif name in required:
                    raise InputError("fill this in")
            except InputError as error:
                self.faults[name] = sentence(error)

    def build(self, make: Callable[[Values], T], steps: Sequence[Step] = ()) -> T:
        """`make(values)`, or else a FormError with every fault.

        `make` stops at the first broken rule and names no field. So the fields of each step join the others in turn,
        and a refusal goes to the first of them that is filled in.
        """
        unplaced = {}
        try:
            if not self.faults:
                return make(self.values)
        except InputError as error:
            unplaced[""] = sentence(error)
        later = {name for step in steps for name in step.fields}
        fitting = {name: value for name, value in self.values.items() if name not in later}
        for fields, after in steps:
            new = {name: self.values[name] for name in fields if name in self.values}
            left_out = self.faults.keys() | (self.values.keys() - fitting.keys() - new.keys())
            if new and left_out.isdisjoint([*fields, *after]):
                try:
                    make(fitting | new)
                    fitting |= new
                except InputError as error:
                    self.faults[next(iter(new))] = sentence(error)
        raise FormError(self.faults or unplaced)


def text(struct: type[Struct], field: str) -> Parser:
    return lambda typed: _checked(typed, struct, field)


def names(struct: type[Struct], field: str) -> Parser:
    return lambda typed: _checked(split(typed), struct, field)


def number(struct: type[Struct], field: str) -> Parser:
    return lambda typed: _checked(as_number(typed), struct, field)


def percentage(struct: type[Struct], field: str) -> Parser:
    return lambda typed: _checked(as_number(typed.removesuffix("%")) / 100, struct, field, scale=100)


def pairs(struct: type[Struct], field: str, example: str, read: Parser = str) -> Parser:
    """Entries such as the `example`, for a field that is a map."""

    def parse(typed: str) -> Any:
        entries = [[part.strip() for part in entry.rpartition("=")] for entry in split(typed)]
        if not all(name and value for name, _, value in entries):
            raise InputError(f"write each entry with an equals sign, as in {example}")
        found = {name: read(value) for name, _, value in entries}
        if len(found) < len(entries):
            raise InputError("name each only once")
        return _checked(found, struct, field)

    return parse


def check_count(struct: type[Struct], field: str, count: int) -> None:
    """For a list that several fields fill."""
    kind = inspect.type_info(_type_of(struct, field))
    if isinstance(kind, inspect.ListType) and kind.max_length and count > kind.max_length:
        raise InputError(f"that makes {count} {field}, and there can be at most {kind.max_length}")


def duration(unit: str | None) -> Parser:
    """Gives text such as 7d. A unit that is typed after the number wins over the chosen one."""

    def parse(typed: str) -> str:
        match = re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]*)", typed.lower())
        word = match and (match[2] or unit)
        letter = next((letter for letter, name in TIME_UNITS.items() if word and name.startswith(word)), None)
        if not match or not letter:
            raise InputError(f"enter a number, and choose its unit: {', '.join(TIME_UNITS.values())}")
        return match[1] + letter

    return parse


def split(typed: str) -> list[str]:
    """One on each line, or all on one line with commas. Those within brackets belong to a name."""
    parts = typed.splitlines() if "\n" in typed else re.split(r"[,;](?![^()]*\))", typed)
    return [name for part in parts if (name := part.strip().rstrip(",;"))]


def as_number(typed: str) -> float:
    if "," in typed:
        raise InputError("write the number without a comma, as in 1500 or 12.5")
    try:
        value = float(typed)
    except ValueError:
        raise InputError("enter a number") from None
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def plain(value: float) -> str:
    """A number as one would type it."""
    return f"{value:.12f}".rstrip("0").removesuffix(".")


@cache
def _type_of(struct: type[Struct], field: str) -> Any:
    return next(each.type for each in msgspec.structs.fields(struct) if each.name == field)


def _checked(value: Any, struct: type[Struct], field: str, scale: int = 1) -> Any:
    try:
        return msgspec.convert(value, _type_of(struct, field))
    except msgspec.ValidationError:
        raise InputError(_advice(inspect.type_info(_type_of(struct, field)), value, scale)) from None


def _advice(kind: inspect.Type, value: Any, scale: int) -> str:
    """What the type asks for, said of a value that it has refused."""
    match kind:
        case inspect.UnionType():
            return _advice(next(each for each in kind.types if not isinstance(each, inspect.NoneType)), value, scale)
        case inspect.FloatType() | inspect.IntType():
            return _range(kind, value, scale)
        case inspect.StrType(max_length=int(most)) if len(value) > most:
            return f"use at most {most:,} characters, not {len(value):,}"
        case inspect.StrType():
            return f"enter {NAME_RULE}"
        case inspect.ListType(min_length=int(least)) if len(value) < least:
            return f"name at least {least}, not {len(value)}"
        case inspect.ListType(max_length=int(most)) | inspect.DictType(max_length=int(most)) if len(value) > most:
            return f"name at most {most}, not {len(value)}"
        case inspect.ListType():
            return f"for each, {_advice(kind.item_type, max(value, key=len), scale)}"
        case inspect.DictType(key_type=inspect.StrType(max_length=int(most))) if max(map(len, value), default=0) > most:
            return f"use at most {most:,} characters before each equals sign"
        case inspect.DictType(value_type=inspect.FloatType() as number) if value:
            return f"after each equals sign, {_range(number, min(value.values()), scale)}"
    return "choose one from the list"


def _range(kind: inspect.FloatType | inspect.IntType, value: float, scale: int) -> str:
    what = "a percentage" if scale == 100 else "a whole number" if isinstance(kind, inspect.IntType) else "a number"
    if kind.ge and value <= 0 < kind.ge < 1:  # such a bound only keeps 0 out
        return f"enter {what} above 0"
    bounds = {"at least": kind.ge, "above": kind.gt, "at most": kind.le, "below": kind.lt}
    said = {words: plain(bound * scale) for words, bound in bounds.items() if bound is not None}
    if list(said) == ["at least", "at most"]:
        return f"enter {what} from {said['at least']} to {said['at most']}"
    return f"enter {what} that is {' and '.join(f'{words} {bound}' for words, bound in said.items())}"
