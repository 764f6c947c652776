"""Options that several commands share. Those that set up a service are in `settings`."""

from collections.abc import Callable, Iterable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from interleave.base.default_url import DEFAULT_URL
from interleave.base.plugins import load_plugin

NameArgument = Annotated[str, typer.Argument(help="The experiment's name.")]
ArchiveOption = Annotated[
    str | None,
    typer.Option(
        "--archive",
        envvar="INTERLEAVE_ARCHIVE",
        metavar="FOLDER|URL",
        help="Where this host finds the store's archive.",
    ),
]
DaskOption = Annotated[
    str | None,
    typer.Option(
        "--dask",
        envvar="INTERLEAVE_DASK",
        metavar="ADDRESS",
        help="A Dask scheduler's address, to run the analysis there.",
    ),
]
StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        envvar="INTERLEAVE_STORE",
        metavar="FILE|URL",
        help="Read this store directly, unless --url is given.",
    ),
]
UrlOption = Annotated[
    str | None,
    typer.Option("--url", envvar="INTERLEAVE_URL", metavar="URL", help=f"A running service. By default {DEFAULT_URL}."),
]
KeyOption = Annotated[
    str | None, typer.Option("--key", envvar="INTERLEAVE_KEY", metavar="KEY", help="The service's access key.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ActionOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Replaces UBI's click, item_click and click_through. Repeat it for more."),
]
FirstPositionOption = Annotated[int, typer.Option(min=0, max=1, metavar="0|1", help="UBI's ordinal of the top result.")]


Command = Callable[..., None]


def with_options(
    make: Callable[..., object], into: str | None = None, options: Iterable[Parameter] = ()
) -> Callable[[Command], Command]:
    """Give a command a group of options, which typer reads from its signature.

    They are `options`, or else the parameters of `make`. It gets their values, and its result goes `into` a parameter.
    """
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


PluginOption = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE|MODULE", help="Load your own rules and metrics from Python code. Repeat it for more."),
]


def _load_plugins(plugin: PluginOption = None) -> None:
    for each in plugin or ():
        load_plugin(each)


with_plugins = with_options(_load_plugins)
