"""The `interleave` command. A command's module is imported only when it is called, so `--help` is quick."""

import atexit
import gc
import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

# Each has a module of its name, with a function of its name or, for a group of commands, an `app`.
COMMANDS = {
    "demo": "Watch simulated users take an experiment to its verdict.",
    "serve": "Run the HTTP service and the dashboard.",
    "apply": "Create or update the experiments of a TOML file.",
    "list": "List the experiments.",
    "show": "Print an experiment's state and definition.",
    "check": "See whether the newest pages and clicks fit together.",
    "pause": "Serve an experiment's control for now.",
    "resume": "Start a paused experiment, or mix its pages again.",
    "rollout": "Stop an experiment and serve one of its rankers, or take that back.",
    "delete": "Delete an experiment and its log.",
    "report": "Print an experiment's verdict and what stands behind it.",
    "export": "Write an experiment's records and credit per unit to files.",
    "exclude": "Leave a span or a unit out of the verdict, or undo that.",
    "analyze": "Print the report from an export or a team-labelled log.",
    "import-events": "Send the events in an analytics pipeline's files.",
    "import-ubi": "Send the clicks in a User Behavior Insights file.",
    "archive": "Move the log to Parquet now.",
    "keys": "Create, list and revoke access keys.",
    "webhook": "See how the webhook's deliveries fare, or enable it again.",
    "audit": "Check methods and credit rules for bias, exactly.",
    "evaluate": "Score runs against judgments, and test their differences.",
    "judgments": "Learn position bias and judgments from an experiment's clicks.",
    "simulate": "Run an experiment on simulated clicks, and print its report.",
    "plan": "Forecast the winner, and the traffic that a verdict takes.",
    "forecast": "Forecast a result's lift from past A/B tests.",
}

_WITH_PLUGINS = ("analyze", "audit", "evaluate", "export", "judgments", "plan", "report", "serve", "simulate")


class _Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """As typer's, without the Python type beside each argument."""
        parameters = self.get_params(ctx)
        arguments = [(each.name, each.help or "") for each in parameters if isinstance(each, TyperArgument)]
        options = [each.get_help_record(ctx) for each in parameters if not isinstance(each, TyperArgument)]
        for title, rows in (("Arguments", arguments), ("Options", options)):
            if any(rows):
                with formatter.section(title):
                    formatter.write_dl(filter(None, rows))


class _OnDemand(TyperGroup):
    """Lists each command by its summary alone, and loads the one that is called."""

    def __init__(self, **attributes: Any) -> None:
        attributes["commands"] = [TyperCommand(name, short_help=summary) for name, summary in COMMANDS.items()]
        super().__init__(**attributes)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in COMMANDS:
            self.add_command(_load(args[0]))
        return super().resolve_command(ctx, args)


def _load(name: str) -> Any:
    identifier = "list_experiments" if name == "list" else name.replace("-", "_")  # a module would hide the builtin
    module = import_module(f"{__name__}.{identifier}")
    loaded = typer.Typer(name=name, help=COMMANDS[name], no_args_is_help=True, **_PLAIN)
    if hasattr(module, "app"):
        for command in module.app.registered_commands:
            loaded.command(command.name, cls=_Command)(command.callback)
        return typer.main.get_group(loaded)
    function = getattr(module, identifier)
    if name in _WITH_PLUGINS:
        from interleave_service.cli.plugin_option import with_plugins

        function = with_plugins(function)
    loaded.command(name, cls=_Command)(function)
    return typer.main.get_command(loaded)


# Rich takes longer to import than all else, and its tracebacks print local variables, which may hold keys.
_PLAIN: dict[str, Any] = {"add_completion": False, "rich_markup_mode": None, "pretty_exceptions_enable": False}

app = typer.Typer(cls=_OnDemand, no_args_is_help=True, **_PLAIN)


@app.callback()
def _interleave() -> None:
    """Interleaving experiments: find out which ranker users prefer."""


def main() -> None:
    atexit.register(gc.freeze)  # or the interpreter walks every module once more as it ends
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except Exception as error:
        from interleave.base.errors import InputError

        if not isinstance(error, InputError | OSError):
            raise
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
