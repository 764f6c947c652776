"""`interleave delete`: remove an experiment for good."""

import sys
from typing import Annotated

import typer

from interleave.admin import Admin
from interleave.base.errors import InputError
from interleave_service.cli.options import KeyOption, NameArgument, UrlOption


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
