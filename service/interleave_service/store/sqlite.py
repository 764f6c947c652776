"""The embedded store: one SQLite file in WAL mode."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue

from interleave.base.errors import InputError
from interleave_service.store.base import Cursor, Entry, Store, StoreError

_PAGE = 200
_REMOVED = "the SQLite file, or its -wal or -shm file, was removed or replaced (put it back, or restart the service)"
# A number that came twice would hide a new entry behind a reader's cursor. AUTOINCREMENT remembers the highest, and
# following the clock keeps numbers new after a backup is restored.
_APPEND = "INSERT INTO entries VALUES (max(?, coalesce((SELECT seq + 1 FROM sqlite_sequence), 0)), ?, ?, ?)"
_LEASE = """
    INSERT INTO leases VALUES (:name, :holder, :now + :seconds)
    ON CONFLICT (name) DO UPDATE SET holder = :holder, until = :now + :seconds
    WHERE holder = :holder OR until <= :now"""
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS entries (
        number INTEGER PRIMARY KEY AUTOINCREMENT, log TEXT NOT NULL, stored REAL NOT NULL, batch BLOB NOT NULL);
    CREATE INDEX IF NOT EXISTS entries_by_log ON entries (log, number);
    CREATE TABLE IF NOT EXISTS leases (name TEXT PRIMARY KEY, holder TEXT NOT NULL, until REAL NOT NULL);
    CREATE TABLE IF NOT EXISTS documents (name TEXT PRIMARY KEY, document BLOB NOT NULL)"""


class SqliteStore(Store):
    def __init__(self, path: str, create: bool = True) -> None:
        self._path = Path(path).resolve()
        self._idle: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        self._opened: dict[str, int | None] = {}
        if not self._path.exists():
            if not create:
                raise InputError(f"there is no store at {path}")
            self._path.touch(0o600)
        with self._connection() as db:
            db.executescript(_SCHEMA)
        self._opened = {file: _inode(file) for file in (f"{self._path}{end}" for end in ("", "-wal", "-shm"))}

    def append(self, log: str, batch: bytes) -> None:
        with self._connection() as db:
            db.execute(_APPEND, (time.time_ns() // 1_000, log, time.time(), batch))

    def read(self, log: str, after: Cursor) -> Iterator[Entry]:
        select = "SELECT number, stored, batch FROM entries WHERE log = ? AND number > ? ORDER BY number LIMIT ?"
        last = after.get(0, (0, 0))[0]
        while True:
            with self._connection() as db:
                rows = db.execute(select, (log, last, _PAGE)).fetchall()
            for last, stored, batch in rows:
                yield Entry(0, (last, 0), stored, batch)
            if len(rows) < _PAGE:
                return

    def newest(self, log: str) -> Iterator[Entry]:
        select = "SELECT number, stored, batch FROM entries WHERE log = ? AND number < ? ORDER BY number DESC LIMIT ?"
        last, size = 2**63 - 1, 1
        while True:
            with self._connection() as db:
                rows = db.execute(select, (log, last, size)).fetchall()
            for last, stored, batch in rows:
                yield Entry(0, (last, 0), stored, batch)
            if len(rows) < size:
                return
            size = min(2 * size, _PAGE)

    def marks(self, logs: Sequence[str]) -> dict[str, str]:
        select = "SELECT max(number) FROM entries WHERE log = ?"
        with self._connection() as db:
            return {log: str(db.execute(select, (log,)).fetchall()[0][0]) for log in logs}

    def delete(self, log: str, entries: Sequence[Entry]) -> None:
        with self._connection() as db, db:
            db.execute("BEGIN IMMEDIATE")
            db.executemany("DELETE FROM entries WHERE number = ?", [entry.place[:1] for entry in entries])

    def rewrite(self, log: str, change: Callable[[bytes], bytes | None]) -> None:
        for entry in self.read(log, {}):
            if change(entry.batch) != entry.batch:
                with self._connection() as db, db:
                    db.execute("BEGIN IMMEDIATE")
                    number = entry.place[0]
                    for (old,) in db.execute("SELECT batch FROM entries WHERE number = ?", (number,)).fetchall():
                        if (batch := change(old)) is None:
                            db.execute("DELETE FROM entries WHERE number = ?", (number,))
                        else:
                            db.execute("UPDATE entries SET batch = ? WHERE number = ?", (batch, number))

    def drop(self, log: str) -> None:
        # In steps, so that writers get their turns.
        delete = "DELETE FROM entries WHERE number IN (SELECT number FROM entries WHERE log = ? LIMIT ?)"
        with self._connection() as db:
            while db.execute(delete, (log, _PAGE)).rowcount:
                time.sleep(0.01)

    def get(self, name: str) -> bytes | None:
        with self._connection() as db:
            return _get(db, name)

    def put(self, name: str, document: bytes | None) -> None:
        with self._connection() as db:
            _put(db, name, document)

    def update(self, name: str, change: Callable[[bytes | None], bytes]) -> None:
        with self._connection() as db, db:
            db.execute("BEGIN IMMEDIATE")
            _put(db, name, change(_get(db, name)))

    def lease(self, name: str, holder: str, seconds: float) -> bool:
        with self._connection() as db, db:
            db.execute("BEGIN IMMEDIATE")
            values = {"name": name, "holder": holder, "now": time.time(), "seconds": seconds}
            return bool(db.execute(_LEASE, values).rowcount)

    def risks(self) -> list[str]:
        """SQLite would go on writing to a file that has lost its name."""
        if any(_inode(file) != inode for file, inode in self._opened.items()):
            return [_REMOVED]
        return []

    def scrub(self) -> list[str]:
        with self._connection() as db:
            if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise StoreError("the SQLite store is too busy to empty its write-ahead log")
        return []

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        self._require_files()
        try:
            try:
                db = self._idle.get_nowait()
            except Empty:
                db = sqlite3.connect(self._path, timeout=5, isolation_level=None, check_same_thread=False)
                db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
            try:
                yield db
            finally:
                self._idle.put(db)
        except sqlite3.Error as error:
            raise StoreError(f"the SQLite store failed: {error}") from error
        self._require_files()

    def _require_files(self) -> None:
        for risk in self.risks():
            raise StoreError(risk)


def _inode(file: str) -> int | None:
    try:
        return os.stat(file).st_ino
    except (FileNotFoundError, NotADirectoryError):
        return None


def _get(db: sqlite3.Connection, name: str) -> bytes | None:
    rows = db.execute("SELECT document FROM documents WHERE name = ?", (name,)).fetchall()
    return rows[0][0] if rows else None


def _put(db: sqlite3.Connection, name: str, document: bytes | None) -> None:
    if document is None:
        db.execute("DELETE FROM documents WHERE name = ?", (name,))
    else:
        db.execute("INSERT OR REPLACE INTO documents VALUES (?, ?)", (name, document))
