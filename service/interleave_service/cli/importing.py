"""`interleave import-events` and `import-ubi`: clicks and conversions from an analytics pipeline's files."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from interleave.admin import Admin, event_import
from interleave.base.errors import InputError
from interleave.readers.ubi import CLICK_ACTIONS, read_ubi
from interleave_service.cli.options import ActionOption, FirstPositionOption, KeyOption, NameArgument, UrlOption

_NAMED_TYPES = 8


def import_events(
    name: NameArgument,
    file: Annotated[list[str], typer.Argument(help="CSV, JSON Lines or Parquet: files, folders or s3:// addresses.")],
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE=PATH", help="Where a role stands, as in search_id=properties.sid. Repeat it."),
    ] = None,
    type: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=TYPE", help='The type of the events of a name, as in "Result Clicked=click".'),
    ] = None,
    first_position: Annotated[
        int | None,
        typer.Option(min=0, max=1, metavar="0|1", help="The top result's position. By default, the pages tell."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be imported, and send nothing.")] = False,
    url: UrlOption = None,
    key: KeyOption = None,
) -> None:
    """Send an experiment its events from an export of Segment, Snowplow, GA4, UBI or your own. Repeats do no harm."""
    columns = _pairs(column, "--column takes ROLE=PATH, such as search_id=properties.search_id, once for each role")
    types = _pairs(type, '--type takes NAME=TYPE, such as "Result Clicked=click", once for each name')
    with Admin(url, key) as admin:
        result = event_import.import_events(
            admin,
            name,
            file,
            columns=columns,
            types=types,
            first_position=first_position,
            dry_run=dry_run,
            progress=_Progress(),
        )
    print(*_summary(result), *(["Nothing was sent, as this is a dry run."] if dry_run else []), sep="\n")
    raise typer.Exit(0 if result.joined.total() and not result.examples else 1)


def _pairs(given: list[str] | None, usage: str) -> dict[str, str]:
    pairs = [each.rpartition("=") for each in given or ()]
    found = {left.strip(): right.strip() for left, _, right in pairs if left.strip() and right.strip()}
    if len(found) < len(pairs):
        raise InputError(usage)
    return found


class _Progress:
    """A line as each step begins, and then one every two seconds."""

    step, shown = "", 0.0

    def __call__(self, message: str) -> None:
        if (step := message.split()[0]) != self.step or time.monotonic() > self.shown + 2:
            self.step, self.shown = step, time.monotonic()
            print(message, file=sys.stderr)


def _summary(result: event_import.Imported) -> Iterator[str]:
    joined, passed = result.joined.total(), result.other_types.total() + result.passed_over.total()
    yield f"Read {joined + passed:,} events: joined {joined:,}, passed over {passed:,}."
    if joined:
        yield "Joined:"
    yield from (f"  {count:,} of type {type}" for type, count in result.joined.most_common())
    among = {
        "were in the log already": result.known,
        "name an item that their page did not show": result.unshown,
        "have another position than the one that was logged": result.moved,
        "have no position, which a win needs": result.without_position,
    }
    yield from (f"  {count:,} of these {what}" for what, count in among.items() if count)
    if result.from_zero:
        yield "  Their positions count from 0, so each was raised by 1."
    if passed:
        yield "Passed over:"
    for cause, count in result.passed_over.most_common():
        yield f"  {count:,} {cause}" + (f", first in {result.examples[cause]}" if cause in result.examples else "")
    if others := result.other_types:
        named = [
            f"{repr(name[:60]) if name else 'no name'} ({count:,})" for name, count in others.most_common(_NAMED_TYPES)
        ]
        more = f" and {len(others) - _NAMED_TYPES:,} more" if len(others) > _NAMED_TYPES else ""
        yield f"  {others.total():,} of types that the experiment does not measure: {', '.join(named)}{more}"
    if not joined:
        yield 'Name your clicks with --type "NAME=click", and their fields with --column, as in search_id=PATH.'


def import_ubi(
    name: NameArgument,
    file: Annotated[Path, typer.Argument(help="UBI events: JSON Lines, in bulk form or not, or a JSON array.")],
    action: ActionOption = None,
    first_position: FirstPositionOption = 1,
    url: UrlOption = None,
    key: KeyOption = None,
) -> None:
    """Send the clicks in a User Behavior Insights file to an experiment. Sending a file twice does no harm."""
    clicks = read_ubi(file, action or CLICK_ACTIONS, first_position)
    with Admin(url, key) as admin:
        receipt = admin.send(name, "events", clicks.events)
    for rejected in receipt.rejected:
        print(f"{clicks.places[rejected.index]}: {rejected.cause}", file=sys.stderr)
    print(f"Imported {receipt.accepted:,} clicks.")
    for cause, count in clicks.skipped.most_common():
        print(f"Skipped {count:,}: {cause}")
    raise typer.Exit(0 if 0 < receipt.accepted == len(clicks.events) else 1)
