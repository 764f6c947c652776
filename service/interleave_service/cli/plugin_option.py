"""`--plugin`, for the commands that look a rule, metric, method, check or format up by its name."""

from typing import Annotated

import typer

from interleave_service.cli.option_groups import with_options

PluginOption = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE|MODULE", help="Load your own rules and metrics from Python code. Repeat it for more."),
]


def _load(plugin: PluginOption = None) -> None:
    for each in plugin or ():
        from interleave.base.plugins import load_plugin  # with hashlib, which is slow to load

        load_plugin(each)


with_plugins = with_options(_load)
