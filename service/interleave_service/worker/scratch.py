"""Temporary folders that may hold records. Each is private, and locked while in use, so that any process of the same
user can tell those that a killed one has left."""

import fcntl
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

_PREFIX = "interleave-scratch-"


class Scratch:
    """A new folder at `path`. It goes with `close`, with this object, or when the process ends."""

    def __init__(self) -> None:
        lock = None
        while lock is None:  # `clear_abandoned` may come between these two steps
            self.path = Path(tempfile.mkdtemp(prefix=_PREFIX))
            lock = _take(self.path)
        self.close = weakref.finalize(self, _remove, self.path, lock)


def clear_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(FileNotFoundError):
            ours = folder.lstat().st_uid == os.geteuid() and folder.is_dir()
            if ours and (lock := _take(folder)) is not None:
                _remove(folder, lock)


def _take(folder: Path) -> int | None:
    """The folder's lock, unless it is held or the folder has gone."""
    with suppress(FileNotFoundError):
        lock = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(lock).st_nlink:
                return lock
        os.close(lock)
    return None


def _remove(folder: Path, lock: int) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    os.close(lock)
