"""What an export holds: a file for each kind of record, tables made from them, the uploads and the definition."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from interleave.base.errors import InputError

if TYPE_CHECKING:
    from interleave.records.folders import Folder

Format = Literal["parquet", "csv", "jsonl"]
What = Literal[
    "all", "units", "slots", "attributed_events", "impressions", "events", "site_events", "aliases", "drops", "previews"
]

PLAIN_TABLES = ("slots", "attributed_events")
EXPERIMENT_FILE = "experiment.json"


def require_empty(place: "Folder | Path | str") -> None:
    from interleave.records.folders import Folder

    folder = place if isinstance(place, Folder) else Folder.at(str(place))
    if folder.is_local and Path(folder.path).is_file():
        raise InputError(f"{folder} is a file, not a folder")
    if folder.sizes():
        raise InputError(f"{folder} is not empty; files of two exports would be read as one")


def paths_in(place: "str | PathLike[str]") -> list[str]:
    """Of an export's files, spelled as its folder was."""
    from interleave.records.folders import Folder

    return [f"{str(place).rstrip('/')}/{name}" for name in Folder.at(place).sizes()]
