"""Saving an export as it arrives."""

import shutil
from collections.abc import Iterable
from pathlib import PurePath
from tempfile import TemporaryFile
from zipfile import ZipFile

from interleave.records.export_layout import EXPERIMENT_FILE
from interleave.records.folders import Folder


def save_export(download: Iterable[bytes], folder: Folder, name: str | None) -> None:
    """As the file `name`, or without one as the files of a zip."""
    with folder.create(name) if name else TemporaryFile() as saved:
        for part in download:
            saved.write(part)
        if name is None:
            with ZipFile(saved) as files:
                # The definition comes last, so that an export that was cut short is not taken for a whole one.
                for member in sorted(files.namelist(), key=lambda each: each == EXPERIMENT_FILE):
                    with files.open(member) as content, folder.create(PurePath(member).name) as file:
                        shutil.copyfileobj(content, file)
