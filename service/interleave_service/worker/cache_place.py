"""Where a host keeps the cache of a store that has no archive."""

import os
from pathlib import Path
from secrets import token_hex

from interleave_service.store import Store
from interleave_service.store.documents import Document

_ID = Document("id", str)


def cache_beside(location: str) -> Path | None:
    """The folder next to an SQLite file; None for Redis."""
    if "://" in location:
        return None
    path = Path(location).resolve()
    return path.with_name(f"{path.name.replace('.', '-')}-cache")


def cache_of_user(store: Store) -> Path:
    """By the store's id: under its address, a new password would strand a folder where no erasure reaches it."""
    if not _ID.read(store):
        _ID.update(store, lambda id: id or token_hex(8))
    parent = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "interleave")
    parent.mkdir(0o700, parents=True, exist_ok=True)
    return parent / f"{_ID.read(store)}-cache"
