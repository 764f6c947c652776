"""The files that a source stands for: a file, a folder of parts, a glob, or a list of those."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct

from interleave.base.errors import InputError
from interleave.readers.text import PARQUET, Source

Sources = Source | Sequence[str | os.PathLike[str]]

_TABLE_LOGS = ("_delta_log", ".hoodie")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class File(Struct, frozen=True):
    source: Source
    partition: dict[str, str | None] = {}
    """The columns that its folders' names give, such as ``device=tv``."""
    name: str | None = None
    """For messages, where the source is a copy."""

    @property
    def is_parquet(self) -> bool:
        if isinstance(self.source, bytes):
            return self.source.startswith(PARQUET)
        if not (os.path.isfile(self.source) and os.access(self.source, os.R_OK)):  # a pipe can be read only once
            return False
        with open(self.source, "rb") as file:
            return file.read(len(PARQUET)) == PARQUET


def files_of(source: Sources) -> list[File]:
    """In order of name. Of a folder or a glob, empty files and markers such as `_SUCCESS` are left out."""
    if isinstance(source, bytes):
        return [File(source)]
    if not isinstance(source, str | os.PathLike):
        return [file for each in source for file in files_of(each)]
    name = os.fspath(source)
    is_glob = glob.escape(name) != name and not os.path.exists(name)
    if not (is_glob or os.path.isdir(name)):
        return [File(source)]
    matches = [Path(name)]
    if is_glob:
        named = Path(name).parts
        found = map(Path, sorted(glob.glob(name, recursive=True)))
        matches = [path for path in found if all(is_data(part) or part in named for part in path.parts)]
    paths = dict.fromkeys(path for match in matches for path in _below(match))
    if not paths:
        raise InputError(f"{name}: {'no file with data matches' if is_glob else 'the folder holds no file with data'}")
    return [File(path, partition_of(path)) for path in paths]


def _below(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if path.stat().st_size else []
    if any((path / log).is_dir() for log in _TABLE_LOGS):
        raise InputError(f"{path}: a Delta or Hudi table keeps deleted rows among its files; export it as Parquet")
    return [found for each in sorted(path.iterdir()) if is_data(each.name) for found in _below(each)]


def is_data(name: str) -> bool:
    return not name.startswith(("_", "."))


def partition_of(path: Path) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, value in pairs}
