"""The code of the last release, from the repository's history, for tests and benchmarks to compare with."""

import io
import os
import subprocess
import tarfile
from pathlib import Path

COMMIT = "a99a9f5"


def unpack(folder: Path) -> dict[str, str] | None:
    """The environment in which `python -P` imports the release, or None if the history is not at hand."""
    command = ["git", "-C", str(Path(__file__).parents[1]), "archive", COMMIT, "interleave", "service"]
    try:
        archive = subprocess.run(command, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return None
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(folder / "service")])}
