"""From log records to a report. Live logs, exported files and simulations all take this path."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from interleave.analysis.question import Question

if TYPE_CHECKING:
    from interleave.analysis.analyzing import analyze
    from interleave.analysis.judgment_files import write_judgments
    from interleave.analysis.judgments import learn
    from interleave.results.report import Report

# Imported on first use, so that a web worker can pass a question on without loading pyarrow.
_LAZY = {
    "Report": "interleave.results.report",
    "analyze": "interleave.analysis.analyzing",
    "learn": "interleave.analysis.judgments",
    "write_judgments": "interleave.analysis.judgment_files",
}

__all__ = ["Question", "Report", "analyze", "learn", "write_judgments"]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
