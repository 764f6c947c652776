"""The commands that list, define and steer the experiments of a running service."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from interleave.admin import Admin
from interleave.admin.definitions import as_toml
from interleave.base.errors import InputError
from interleave.experiment.definition import State
from interleave.render.experiment_text import listing_text, outcomes_text, serving, status_lines
from interleave.render.terminal import printable, table
from interleave.wording.figures import moment
from interleave_service.cli.options import JsonOption, KeyOption, NameArgument, UrlOption
from interleave_service.cli.output import show


def apply(
    file: Annotated[Path, typer.Argument(help="A TOML file, with an [[experiments]] table for each.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check and print the difference, but change nothing.")
    ] = False,
    url: UrlOption = None,
    key: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Create or update the experiments of a file, all or none, and print the difference."""
    with Admin(url, key) as admin:
        outcomes = admin.apply(file, dry_run=dry_run)
    show({"outcomes": outcomes} if as_json else outcomes_text(outcomes, dry_run), as_json)


def list_experiments(
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="Only those with this owner.")] = None,
    tag: Annotated[str | None, typer.Option("--tag", metavar="TAG", help="Only those with this tag.")] = None,
    state: Annotated[State | None, typer.Option(help="Only those in this state.")] = None,
    url: UrlOption = None,
    key: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the experiments, oldest first."""
    with Admin(url, key) as admin:
        experiments = admin.list(owner=owner, tag=tag, state=state)
    show({"experiments": experiments} if as_json else listing_text(experiments), as_json)


def show_experiment(
    name: NameArgument, url: UrlOption = None, key: KeyOption = None, as_json: JsonOption = False
) -> None:
    """Print an experiment's state, and its definition as TOML that `apply` reads."""
    with Admin(url, key) as admin:
        experiment = admin.get(name)
    if as_json:
        show(experiment, as_json)
    else:
        comments = "".join(f"# {line}\n" for line in status_lines(experiment))
        typer.echo((comments + as_toml(experiment)).encode())  # TOML is UTF-8 in every locale


def check(
    name: NameArgument,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only events that arrived from then on, as after a mend.")
    ] = None,
    url: UrlOption = None,
    key: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check the newest pages and events, previews included. The exit status is 1 unless all is well."""
    with Admin(url, key) as admin:
        found = admin.check(name, since=since)
    show(found, as_json)
    if not found.ok:
        raise typer.Exit(1)


def pause(name: NameArgument, url: UrlOption = None, key: KeyOption = None) -> None:
    """Serve the control until the experiment is resumed. Events on pages already shown still count."""
    with Admin(url, key) as admin:
        experiment = admin.get(name)
        if experiment.state == "running":  # a stopped one must not take its part of a layer again
            experiment = admin.update(name, id=experiment.id, state="paused")
    print(f"{name} is {experiment.state}.")


def resume(name: NameArgument, url: UrlOption = None, key: KeyOption = None) -> None:
    """Mix pages again."""
    with Admin(url, key) as admin:
        print(f"{name} is {admin.update(name, state='running').state}.")


def rollout(
    name: NameArgument,
    ranker: Annotated[str | None, typer.Argument(help="The ranker to serve.")] = None,
    share: Annotated[
        float | None, typer.Option("--share", metavar="SHARE", help="The share of units that get it. By default 1.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take the rollout back, and serve the control.")] = False,
    url: UrlOption = None,
    key: KeyOption = None,
) -> None:
    """Stop an experiment and serve one of its rankers. The control stays its fallback."""
    if undo == (ranker is not None) or (undo and share is not None):
        raise InputError("name the ranker to roll out, or give --undo alone")
    if share is not None and not 0 <= share <= 1:
        raise InputError(f"--share must be from 0 to 1, as in 0.1 for 10%, not {share:g}")
    with Admin(url, key) as admin:
        experiment = admin.rollout(name, ranker, share=1.0 if share is None else share)
    outcome = serving(experiment, experiment.rollout) if experiment.state == "stopped" else "It has no rollout."
    print(printable(f"{name} is {experiment.state}. {outcome}"))


def delete(
    name: NameArgument,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    url: UrlOption = None,
    key: KeyOption = None,
) -> None:
    """Delete an experiment with its log, archive and uploads. This cannot be undone."""
    with Admin(url, key) as admin:
        what = ", its rollout and its log" if admin.get(name).rollout else " and its log"
        if not yes:
            if not sys.stdin.isatty():
                raise InputError(f"deleting {name!r}{what} cannot be undone; add --yes to do it")
            typer.confirm(f"Delete {name}{what} for good?", abort=True)
        admin.delete(name)
    print(f"{name} is deleted.")


def exclude(
    name: NameArgument,
    unit: Annotated[str | None, typer.Option("--unit", metavar="UNIT", help="The unit to leave out.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="The span's start: RFC 3339, a date, or seconds since 1970.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="The first time after the span.")] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why. Every report shows it.")] = None,
    undo: Annotated[str | None, typer.Option(metavar="ID", help="Undo the exclusion with this id.")] = None,
    url: UrlOption = None,
    key: KeyOption = None,
) -> None:
    """Leave a span or a unit out of the verdict, or undo that. Then, or with no option, list the exclusions."""
    from interleave.wording.left_out import excluded  # it loads numpy, which a pause must not wait for

    records = any(each is not None for each in (unit, since, until, reason))
    if records and undo is not None:
        raise InputError("--undo takes no --unit, --since, --until or --reason")
    with Admin(url, key) as admin:
        if records:
            admin.exclude(name, reason or "", unit=unit, since=since, until=until)
        if undo is not None:
            admin.undo_exclusion(name, undo)
        rows = [[each.id, excluded(each), moment(each.recorded), each.reason] for each in admin.get(name).exclusions]
    print(table([["Id", "excluded", "recorded", "reason"], *rows], text=(0, 1, 2, 3)) or f"{name} has no exclusions.")
