"""`interleave analyze`: the report from an export or a team-labelled log."""

import re
import sys
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from interleave.analysis.cluster import runner
from interleave.analysis.exports import report_on_export
from interleave.analysis.labelled.labelled_report import report_on_labelled
from interleave.analysis.question import Question
from interleave.base.errors import InputError
from interleave.metrics import read_catalog, read_judgments
from interleave.protocol.messages import SentEvent
from interleave.readers.ubi import CLICK_ACTIONS, read_ubi
from interleave.records.export_reading import Export, is_export
from interleave.records.folders import Folder
from interleave.records.record_types import Event
from interleave_service.cli.evaluate import GradesOption
from interleave_service.cli.options import ActionOption, DaskOption, FirstPositionOption, JsonOption
from interleave_service.cli.reporting import HtmlOption, show_report, with_question


@with_question
def analyze(
    question: Question,
    source: Annotated[
        list[str],
        typer.Argument(
            help="A folder or an s3:// address that `interleave export` wrote, or a team-labelled log: CSV, JSON Lines "
            "or Parquet with the columns unit, impression, position, item, team and clicked, in files or a folder."
        ),
    ],
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=HEADING", help="Of a log: where a role stands, such as unit=user. Repeat it for more."
        ),
    ] = None,
    control: Annotated[str | None, typer.Option(metavar="TEAM", help="Of a log: the team that is the control.")] = None,
    no_team: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="Of a log: a label that means no team. Repeat it for more."),
    ] = None,
    cap: Annotated[
        float | None, typer.Option(metavar="VALUE", help="Of a log: the value that earns full credit.")
    ] = None,
    judgments: Annotated[Path | None, typer.Option(metavar="FILE", help="In place of the exported judgments.")] = None,
    grades: GradesOption = None,
    catalog: Annotated[Path | None, typer.Option(metavar="FILE", help="In place of the exported catalog.")] = None,
    ubi: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add the clicks in this User Behavior Insights file.")
    ] = None,
    action: ActionOption = None,
    first_position: FirstPositionOption = 1,
    dask: DaskOption = None,
    scratch: Annotated[
        str | None,
        typer.Option(
            metavar="FOLDER|URL", help="A folder or an s3:// address for working files, in reach of Dask's workers."
        ),
    ] = None,
    as_json: JsonOption = False,
    html: HtmlOption = None,
) -> None:
    """Print the report from an export or a team-labelled log, without a server."""
    if source[1:] or not is_export(source[0]):
        _refuse("an export", judgments=judgments, catalog=catalog, ubi=ubi)
        with runner(dask) as run:
            result = report_on_labelled(
                source,
                question,
                columns=_columns(column or []),
                control=control,
                no_team=no_team or (),
                cap=cap,
                run=run,
                scratch=Folder.at(scratch) if scratch else None,
            )
        show_report(result, as_json, html)
        return
    _refuse("a team-labelled log", column=column, control=control, no_team=no_team, cap=cap)
    export = Export(source[0])
    if scratch is None and dask and not export.folder.is_local:
        scratch = source[0]  # workers on other machines cannot reach this one's temporary folder
    with runner(dask) as run:
        result = report_on_export(
            export,
            question,
            judgments=read_judgments(judgments, grades=grades) if judgments else None,
            catalog=read_catalog(catalog) if catalog else None,
            clicks=_ubi_clicks(ubi, action, first_position) if ubi else (),
            run=run,
            scratch=Folder.at(scratch) if scratch else None,
        )
    show_report(result, as_json, html)


def _refuse(meant_for: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} is for {meant_for}")


def _columns(given: list[str]) -> dict[str, str]:
    pairs = [each.partition("=") for text in given for each in re.split(r",(?=\s*\w+=)", text)]
    columns = {role.strip(): heading for role, _, heading in pairs if heading}
    if len(columns) < len(pairs):
        raise InputError("--column takes ROLE=HEADING, such as unit=user_id, once for each role")
    return columns


def _ubi_clicks(file: Path, actions: list[str] | None, first_position: int) -> list[Event]:
    """They get the ids that `import-ubi` gives them, so those that were also imported count once."""
    clicks, events = read_ubi(file, actions or CLICK_ACTIONS, first_position), []
    for cause, count in clicks.skipped.most_common():
        print(f"Skipped {count:,}: {cause}", file=sys.stderr)
    for place, event in zip(clicks.places, clicks.events):
        try:
            events.append(msgspec.convert(event, SentEvent).record(event["time"]))
        except ValueError as error:
            raise InputError(f"{place}: {error}") from None
    if not events:
        raise InputError(f"{file} has no click with an impression and an object_id")
    return events
