"""The formats of judgments and runs, other than a table with a header. Each file in this folder adds its own."""

import pkgutil
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from typing import Literal

from interleave.base.registry import Registry
from interleave.readers.layouts import Layout
from interleave.readers.text import Text

Holds = Literal["judgments", "run"]
Recogniser = Callable[[Text], Layout | None]

FORMATS: Registry[tuple[Holds, Recogniser]] = Registry("file format")
_known: list[str] = []  # listing the registry would load the plug-ins, which takes longer than reading a small file


def file_format(name: str, holds: Holds) -> Callable[[Recogniser], Recogniser]:
    """Register a function as the format ``name``, of files that hold ``"judgments"`` or a ``"run"``.

    The function is given the start of a file. It returns None if the file is not its own, and else a layout: `Fields`,
    or a function from the whole `Text` to a `Table`. The columns are query, item, and grade, score or rank.

    Args:
        name: The format's name.
        holds: "judgments" or "run".

    Returns:
        The decorator.
    """

    def register(recognise: Recogniser) -> Recogniser:
        FORMATS.add(name, (holds, recognise))
        _known.append(name)
        return recognise

    return register


def recognise(head: Text, holds: Holds, *, plugins: bool = False) -> Layout | None:
    """The layout from the format that knows this text. Formats from outside this folder are asked first."""
    _load()
    names: Iterable[str] = FORMATS if plugins else _known
    formats = [FORMATS[name][1] for name in names if FORMATS[name][0] == holds]
    formats.sort(key=lambda each: each.__module__.startswith(__name__))
    return next(filter(None, (each(head) for each in formats)), None)


@cache
def _load() -> None:
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
