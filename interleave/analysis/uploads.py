"""The judgments and the catalog that were stored with an experiment."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from interleave.analysis import Question, Report
from interleave.analysis.engine import Analysis
from interleave.base.errors import InputError
from interleave.metrics import read_catalog, read_judgments

_READERS: dict[str, Callable[..., Any]] = {"judgments": read_judgments, "catalog": read_catalog}


class Upload(Struct, frozen=True):
    """What a file holds, or else a note for `offline.notes` that says why it is left out."""

    parsed: Any = None
    note: str = ""


def read_upload(kind: str, content: bytes) -> Upload:
    """An earlier release took files that are refused today. The verdict does not rest on them, so it still comes."""
    try:
        return Upload(_READERS[kind](content))
    except InputError as error:
        return Upload(note=f"The uploaded {kind} file is left out until it is corrected and uploaded again: {error}")


def report_with_uploads(
    analysis: Analysis,
    question: Question,
    uploads: Mapping[Any, Upload],
    as_of: float | None,
    plain: Report | None = None,
) -> Report:
    """As `Analysis.report`, with the uploads by their kind."""
    report = analysis.report(
        question, **{kind: each.parsed for kind, each in uploads.items()}, as_of=as_of, plain=plain
    )
    notes = [uploads[kind].note for kind in sorted(uploads) if uploads[kind].note]
    report.offline.notes[:0] = [note for note in notes if note not in report.offline.notes]
    return report
