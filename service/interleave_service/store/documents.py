"""Typed documents in a store. Each carries the format of the store."""

from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from interleave.base.errors import InputError
from interleave_service.store.base import Store

STORE_FORMAT = 3  # worker/migrations.py brings the earlier ones up to it

T = TypeVar("T")
Result = TypeVar("Result")


class _Envelope(msgspec.Struct):
    v: int
    content: msgspec.Raw


def wrap(content: object) -> bytes:
    return msgspec.json.encode({"v": STORE_FORMAT, "content": content})


def unwrap(stored: bytes, type_: type[T]) -> T:
    envelope = msgspec.json.decode(stored, type=_Envelope)
    if not 1 <= envelope.v <= STORE_FORMAT:
        raise InputError(f"store format version {envelope.v} is unknown; this release reads up to {STORE_FORMAT}")
    return msgspec.json.decode(envelope.content, type=type_)


class Document(Generic[T]):
    """`type_()` gives the content of a document that was never written."""

    def __init__(self, name: str, type_: type[T]) -> None:
        self.name = name
        self._type = type_

    def read(self, store: Store) -> T:
        return self._decode(store.get(self.name))

    def format(self, store: Store) -> int | None:
        """The format that it was written in, if it ever was."""
        stored = store.get(self.name)
        return None if stored is None else msgspec.json.decode(stored, type=_Envelope).v

    def write(self, store: Store, content: T) -> None:
        store.put(self.name, wrap(content))

    def delete(self, store: Store) -> None:
        store.put(self.name, None)

    def update(self, store: Store, change: Callable[[T], T]) -> None:
        """Replace the content atomically with `change(content)`."""
        store.update(self.name, lambda stored: wrap(change(self._decode(stored))))

    def edit(self, store: Store, change: Callable[[T], Result]) -> Result:
        """Let `change` edit the content in place, store it atomically, and return what `change` did."""
        results: list[Result] = []

        def edited(content: T) -> T:
            results.append(change(content))
            return content

        self.update(store, edited)
        return results[-1]

    def _decode(self, stored: bytes | None) -> T:
        return self._type() if stored is None else unwrap(stored, self._type)
