"""Giving several commands the same group of options, which typer reads from a function's signature."""

from collections.abc import Callable, Iterable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any

Command = Callable[..., None]


def with_options(
    make: Callable[..., object], into: str | None = None, options: Iterable[Parameter] = ()
) -> Callable[[Command], Command]:
    """Add these options, or else the parameters of `make`. It gets their values, and its result goes `into` one."""
    added = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in options or signature(make).parameters.values()]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            made = make(**{each.name: given.pop(each.name) for each in added})
            command(**given, **({into: made} if into else {}))

        parameters = [*(each for each in signature(command).parameters.values() if each.name != into), *added]
        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate
