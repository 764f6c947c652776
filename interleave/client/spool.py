"""The files that hold each undelivered record, so that it outlives its process.

A line is a destination, a tab and a record. A process holds a lock on each of its files, which ends with it however it
ends, and any client may claim a file whose lock is free. They are POSIX locks, since a fork does not inherit those.
"""

import os
import time
from collections import defaultdict
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from secrets import token_hex

import msgspec
import zstandard
from msgspec import Raw, Struct

from interleave.client.parcels import MOST_RECORDS, Destination, Records, encoded
from interleave.client.problems import Problems

MOST_BYTES = 256 * 2**20
MOST_CLAIMED = 32  # files at once

_held: dict[tuple[int, str], "SpoolFile"] = {}  # a POSIX lock does not keep out the process's own other clients


def default_root() -> Path:
    if chosen := os.environ.get("INTERLEAVE_SPOOL"):
        return Path(chosen)
    if state := os.environ.get("XDG_STATE_HOME"):
        return Path(state)
    home = os.path.expanduser("~")
    if os.access(home, os.W_OK):
        return Path(home, ".local", "state")
    return Path(os.environ.get("TMPDIR") or "/tmp")  # service accounts often have no home


def line(destination: Destination, record: bytes) -> bytes:
    """It starts with its line break, so that one that was cut short does not spoil the next."""
    return b"\n%b\t%b" % (encoded(destination), record)


class SpoolFile:
    """An open file with its lock. Raises OSError if another has it."""

    def __init__(self, path: Path, flags: int = 0) -> None:
        self.path, self._key, self._fd = path, (os.getpid(), path.name), -1
        if _held.setdefault(self._key, self) is not self:
            raise BlockingIOError
        try:
            self._fd = os.open(path, os.O_RDWR | flags, 0o600)
            os.lockf(self._fd, os.F_TLOCK, 0)
            if not os.fstat(self._fd).st_nlink:
                raise FileNotFoundError
        except OSError:
            self.release()
            raise

    def write(self, lines: bytes) -> None:
        if os.write(self._fd, lines) < len(lines):
            raise OSError("the disk is full")

    def read(self) -> bytes:
        with open(self._fd, "rb", closefd=False) as file:  # to close any descriptor of the file would free its lock
            return file.read()

    def release(self) -> None:
        fd, self._fd = self._fd, -1
        with suppress(OSError):
            os.close(fd)
        _held.pop(self._key, None)

    def delete(self) -> None:
        with suppress(OSError):
            self.path.unlink()
        self.release()


class Claim(Struct):
    """`damaged` has the destination of each line that was cut short."""

    files: list[SpoolFile]
    records: Records
    damaged: list[Destination]


class _ParcelFile(Struct):
    """A whole file of the formats 1 and 2, once decompressed."""

    route: Destination
    records: list[Raw]


class Spool:
    def __init__(self, root: Path, url: str) -> None:
        self._user = os.geteuid() if os.name == "posix" else None
        name = blake2b(f"{self._user} {url}".encode(), digest_size=12).hexdigest()
        self.folder = root.absolute() / f"interleave-spool-{name}"
        self._full = False
        self._problems = Problems()

    def create(self) -> SpoolFile:
        if not self._is_private():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._is_private():
                raise PermissionError(f"{self.folder} must be a folder that only this user can use")
        if self._full:
            raise OSError(f"{self.folder} holds more than {MOST_BYTES >> 20} MiB")
        with suppress(BlockingIOError, FileNotFoundError):  # another client claimed it before it was locked
            return self._new_file()
        return self._new_file()

    def survey(self) -> dict[Path, int]:
        """The files that may be claimed, oldest first, with their sizes. It notes whether the spool is full."""
        found, size = {}, 0
        with suppress(OSError):
            for path in sorted(self.folder.iterdir()) if self._is_private() else ():
                with suppress(FileNotFoundError):
                    status = path.stat()
                    size += status.st_size
                    if path.suffix in (".records", ".parcel"):
                        found[path] = status.st_size
        self._full = size > MOST_BYTES
        return found

    def claim(self) -> Claim:
        """Some of the files that no client holds. The caller deletes or releases them."""
        claim = Claim([], defaultdict(list), [])
        for path in self.survey():
            if len(claim.files) == MOST_CLAIMED or sum(map(len, claim.records.values())) >= MOST_RECORDS:
                break
            try:
                file = SpoolFile(path)
            except OSError:
                continue
            try:
                (_read_parcel if path.suffix == ".parcel" else _read_lines)(file.read(), claim)
                claim.files.append(file)
            except (OSError, ValueError, zstandard.ZstdError) as error:
                self._problems.warn(path, f"{path} is set aside: {error}")
                with suppress(OSError):
                    path.rename(path.with_suffix(".damaged"))
                file.release()
        return claim

    def _new_file(self) -> SpoolFile:
        return SpoolFile(self.folder / f"{time.time_ns()}-{token_hex(4)}.records", os.O_CREAT | os.O_EXCL)

    def _is_private(self) -> bool:
        try:
            status = self.folder.lstat()
        except OSError:
            return False
        return status.st_uid == self._user and not status.st_mode & 0o077


def _read_lines(content: bytes, claim: Claim) -> None:
    for each in content.split(b"\n"):
        head, _, record = each.partition(b"\t")
        with suppress(ValueError):
            destination = msgspec.json.decode(head, type=Destination)
            try:
                msgspec.json.decode(record, type=Raw)
                claim.records[destination].append(record)
            except ValueError:
                claim.damaged.append(destination)


def _read_parcel(content: bytes, claim: Claim) -> None:
    parcel = msgspec.json.decode(zstandard.decompress(content), type=_ParcelFile)
    claim.records[parcel.route] += map(bytes, parcel.records)
