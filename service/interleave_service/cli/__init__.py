"""The `interleave` command. A command's module is imported only when it is called, so `--help` is quick."""

import sys
from pkgutil import resolve_name
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from interleave.base.errors import InputError
from interleave_service.cli.options import with_plugins

# Where each command is, as a function or a group of commands, and its summary.
COMMANDS = {
    "demo": ("demo:demo", "Watch simulated users take an experiment to its verdict."),
    "serve": ("serving:serve", "Run the HTTP service and the dashboard."),
    "apply": ("experiments:apply", "Create or update the experiments of a TOML file."),
    "list": ("experiments:list_experiments", "List the experiments."),
    "show": ("experiments:show_experiment", "Print an experiment's state and definition."),
    "check": ("experiments:check", "See whether the newest pages and clicks fit together."),
    "pause": ("experiments:pause", "Serve an experiment's control for now."),
    "resume": ("experiments:resume", "Start a paused experiment, or mix its pages again."),
    "rollout": ("experiments:rollout", "Stop an experiment and serve one of its rankers, or take that back."),
    "delete": ("experiments:delete", "Delete an experiment and its log."),
    "report": ("reporting:report", "Print an experiment's verdict and what stands behind it."),
    "export": ("reporting:export", "Write an experiment's records and credit per unit to files."),
    "exclude": ("experiments:exclude", "Leave a span or a unit out of the verdict, or undo that."),
    "analyze": ("analyze:analyze", "Print the report from an export or a team-labelled log."),
    "import-events": ("importing:import_events", "Send the events in an analytics pipeline's files."),
    "import-ubi": ("importing:import_ubi", "Send the clicks in a User Behavior Insights file."),
    "archive": ("serving:archive", "Move the log to Parquet now."),
    "keys": ("operating:keys", "Create, list and revoke access keys."),
    "webhook": ("operating:webhook", "See how the webhook's deliveries fare, or enable it again."),
    "audit": ("audit:audit", "Check methods and credit rules for bias, exactly."),
    "evaluate": ("evaluate:evaluate", "Score runs against judgments, and test their differences."),
    "judgments": ("reporting:judgments", "Learn position bias and judgments from an experiment's clicks."),
    "simulate": ("simulating:simulate", "Run an experiment on simulated clicks, and print its report."),
    "plan": ("simulating:plan", "Forecast the winner, and the traffic that a verdict takes."),
    "forecast": ("forecast:forecast", "Forecast a result's lift from past A/B tests."),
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
        attributes["commands"] = [TyperCommand(name, short_help=summary) for name, (_, summary) in COMMANDS.items()]
        super().__init__(**attributes)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in COMMANDS:
            self.add_command(_load(args[0]))
        return super().resolve_command(ctx, args)


def _load(name: str) -> Any:
    place, summary = COMMANDS[name]
    found = resolve_name(f"{__name__}.{place}")
    loaded = typer.Typer(name=name, help=summary, no_args_is_help=True, **_PLAIN)
    if hasattr(found, "registered_commands"):
        for command in found.registered_commands:
            loaded.command(command.name, cls=_Command)(command.callback)
    else:
        loaded.command(name, cls=_Command)(with_plugins(found) if name in _WITH_PLUGINS else found)
    return typer.main.get_command(loaded)


# Rich takes longer to import than all else, and its tracebacks print local variables, which may hold keys.
_PLAIN: dict[str, Any] = {"add_completion": False, "rich_markup_mode": None, "pretty_exceptions_enable": False}

app = typer.Typer(cls=_OnDemand, no_args_is_help=True, **_PLAIN)


@app.callback()
def _interleave() -> None:
    """Interleaving experiments: find out which ranker users prefer."""


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
