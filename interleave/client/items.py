"""From the host's own items to ids, and back."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any
from uuid import UUID

from msgspec.structs import replace

from interleave.base.ids import as_text
from interleave.mixing.inputs import is_list_like
from interleave.serving.search import Search

Key = Callable[[Any], Any]
Ranked = dict[str, Any]  # by ranker: its items, or None if it failed


class Objects:
    """Remembers the first object seen for each id. Which one a mixed page holds thus never depends on a coin."""

    def __init__(self, key: Key) -> None:
        self._key = key
        self._by_id: dict[str, Any] = {}

    def ids(self, ranking: Iterable[Any] | None) -> list[str] | None:
        return None if ranking is None else [self._remember(item) for item in ranking]

    def search(self, search: Search) -> Search:
        """`exclude` and `pinned` may hold objects or ids."""
        exclude, pinned = search.exclude, search.pinned
        if exclude is not None and is_list_like(exclude):
            exclude = [id_of(item, self._key) for item in exclude]
        if pinned:
            pinned = {at: item if is_id(item) else self._remember(item) for at, item in pinned.items()}
        return replace(search, exclude=exclude, pinned=pinned)

    def prefer(self, ranking: Iterable[Any]) -> None:
        """A ranker's whole page holds its own objects, which may carry its layout."""
        for item in reversed(list(ranking)):
            self._by_id[as_text(self._key(item))] = item

    def restore(self, ids: list[Any]) -> list[Any]:
        return [self._by_id.get(as_text(id), id) for id in ids]

    def _remember(self, item: Any) -> str:
        id = as_text(self._key(item), "the result of key")
        self._by_id.setdefault(id, item)
        return id


def id_of(item: Any, key: Key | None) -> Any:
    return item if key is None or is_id(item) else key(item)


def is_id(item: Any) -> bool:
    return isinstance(item, str | Integral | UUID)


def as_list(values: Any) -> Any:
    """An iterator as a list, since a fallback must be able to read it again."""
    if type(values) is list or isinstance(values, Mapping) or not hasattr(values, "__next__"):
        return values
    return list(values)
