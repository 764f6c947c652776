"""The interface of a store: append-only logs of batches, and small named documents."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

Place = tuple[int, int]
Cursor = dict[int, Place]  # the last place read in each shard


class StoreError(OSError):
    """The store is down, hung or full. The operation may have taken effect, and may be tried again."""


class Entry(Struct, frozen=True):
    shard: int
    place: Place
    stored: float
    batch: bytes


class Store(ABC):
    """Safe to use from several threads and processes. A write that returns is stored."""

    @abstractmethod
    def append(self, log: str, batch: bytes) -> None: ...

    @abstractmethod
    def read(self, log: str, after: Cursor) -> Iterator[Entry]:
        """The entries past the cursor, oldest first: at least all that were stored before the call."""

    @abstractmethod
    def newest(self, log: str) -> Iterator[Entry]:
        """The entries, newest first. It fetches little more than is taken."""

    @abstractmethod
    def marks(self, logs: Sequence[str]) -> dict[str, str]:
        """For each log, a text that changes when it gets a new entry. One cheap call; make it before reading."""

    @abstractmethod
    def delete(self, log: str, entries: Sequence[Entry]) -> None: ...

    @abstractmethod
    def rewrite(self, log: str, change: Callable[[bytes], bytes | None]) -> None:
        """Put `change(batch)` in each entry's place, or delete it for None. `change` may see a batch twice."""

    @abstractmethod
    def drop(self, log: str) -> None: ...

    @abstractmethod
    def get(self, name: str) -> bytes | None: ...

    @abstractmethod
    def put(self, name: str, document: bytes | None) -> None:
        """None deletes it."""

    @abstractmethod
    def update(self, name: str, change: Callable[[bytes | None], bytes]) -> None:
        """Replace a document atomically. `change` may be called again if another writer came between."""

    @abstractmethod
    def lease(self, name: str, holder: str, seconds: float) -> bool:
        """Take or renew a lease unless another holds it; 0 seconds gives it up. It works on a full Redis."""

    @abstractmethod
    def risks(self) -> list[str]:
        """Why this store, as it is now, may lose the log. Anybody may read these sentences."""

    @abstractmethod
    def scrub(self) -> list[str]:
        """Rid the store's own files of what was deleted. Returns a sentence for each place where it may remain."""

    @abstractmethod
    def close(self) -> None: ...

    def probe(self) -> None:
        """Raise unless the store takes writes."""
        self.put("probe", b"")
