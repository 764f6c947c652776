"""`interleave import-ubi`: clicks from a User Behavior Insights file."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from interleave_service.cli.options import KeyOption, NameArgument, UrlOption

ActionOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Replaces UBI's click, item_click and click_through. Repeat it for more."),
]
FirstPositionOption = Annotated[int, typer.Option(min=0, max=1, metavar="0|1", help="UBI's ordinal of the top result.")]


def import_ubi(
    name: NameArgument,
    file: Annotated[Path, typer.Argument(help="UBI events: JSON Lines, in bulk form or not, or a JSON array.")],
    action: ActionOption = None,
    first_position: FirstPositionOption = 1,
    url: UrlOption = None,
    key: KeyOption = None,
) -> None:
    """Send the clicks in a User Behavior Insights file to an experiment. Sending a file twice does no harm."""
    from interleave.admin import Admin
    from interleave.readers.ubi import CLICK_ACTIONS, read_ubi

    clicks = read_ubi(file, action or CLICK_ACTIONS, first_position)
    with Admin(url, key) as admin:
        receipt = admin.send(name, "events", clicks.events)
    for rejected in receipt.rejected:
        print(f"{clicks.places[rejected.index]}: {rejected.cause}", file=sys.stderr)
    print(f"Imported {receipt.accepted:,} clicks.")
    for cause, count in clicks.skipped.most_common():
        print(f"Skipped {count:,}: {cause}")
    raise typer.Exit(0 if 0 < receipt.accepted == len(clicks.events) else 1)
