"""`interleave audit`: whether methods and credit rules are fair."""

from functools import partial
from typing import Annotated

import typer

from interleave.base.errors import InputError
from interleave.crediting import RULES
from interleave.crediting import audit as auditing
from interleave.mixing import METHODS
from interleave.render.audit_text import audits_table, single_clicks_text
from interleave_service.cli.options import JsonOption
from interleave_service.cli.output import show


def audit(
    method: Annotated[str | None, typer.Argument(help="By default, a table of every method and rule.")] = None,
    rule: Annotated[str | None, typer.Argument(help="By default, the method's own.")] = None,
    size: Annotated[int | None, typer.Option(metavar="N", help="The longest ranking to search.")] = None,
    rankers: Annotated[int, typer.Option(metavar="N", help="How many rankings share the page.")] = 2,
    rankings: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="A B", help="Examine only these two, a letter for each item: abcd bcda."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Check methods and credit rules for bias, exactly. Given a METHOD, it exits with 1 if it finds any."""
    if method is None:
        if rankings:
            raise InputError("--rankings needs a method")
        methods = [name for name in METHODS if rankers == 2 or METHODS[name].multileaves]
        search = auditing.routine_audit if size is None else partial(auditing.audit, size=size)
        audits = [[search(name, each, rankers=rankers) for each in RULES] for name in methods]
        show([each for row in audits for each in row] if as_json else audits_table(audits), as_json, indent=None)
        return
    rule = rule or METHODS[method].rule
    if rankings:
        found = auditing.expectations({"A": list(rankings[0]), "B": list(rankings[1])}, method, rule)
        show(found if as_json else single_clicks_text(found), as_json, indent=None)
        raise typer.Exit(any(abs(each.credit) > auditing.TOLERANCE for each in found))
    result = auditing.audit(method, rule, size=size, rankers=rankers)
    show(result, as_json, indent=None)
    raise typer.Exit(not result.unbiased)
