"""Printing a result as text, or as JSON."""

import json

import msgspec
import typer


def show(result: object, as_json: bool, indent: int | None = 2) -> None:
    """JSON is printed in ASCII, with escapes, so that it is valid in every locale."""
    if as_json:
        plain = json.loads(msgspec.json.encode(result))
        result = json.dumps(plain, indent=indent, separators=None if indent else (",", ":"))
    typer.echo(str(result))
