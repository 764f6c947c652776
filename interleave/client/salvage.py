"""A page after an error. The host gets one whatever it passed, so nothing here raises."""

from contextlib import suppress
from typing import Any

from interleave.client.items import Key, Objects, id_of, is_id
from interleave.serving.answering import unmixed
from interleave.serving.search import Search, new_seed


def salvaged_search(seed: Any, length: Any, offset: Any, exclude: Any, pinned: Any) -> Search:
    seed = seed if isinstance(seed, str) and seed else new_seed(0)
    with suppress(Exception):
        return Search("", "", seed, length, offset, exclude, pinned)
    return Search("", "", seed, length, offset, None, pinned)  # reading `exclude` raised


def salvaged_items(ranking: Any, search: Search, key: Key | None) -> list[Any]:
    """The ranking's own page, or as much of it as the arguments allow."""
    with suppress(Exception):
        if key is None:
            return unmixed(ranking, search)
        objects = Objects(key)
        return objects.restore(unmixed(objects.ids(ranking), objects.search(search)))
    return _last_resort(ranking, search, key)


def _last_resort(ranking: Any, search: Search, key: Key | None) -> list[Any]:
    """Each step that still can be done is done."""
    items: list[Any] = []
    with suppress(Exception):
        items = [] if isinstance(ranking, str | bytes) else list(ranking)
    with suppress(Exception):
        if search.exclude is not None:
            excluded = {_label(item, key) for item in ([search.exclude] if is_id(search.exclude) else search.exclude)}
            items = [item for item in items if _label(item, key) not in excluded]
    with suppress(Exception):
        items = items[max(int(search.offset), 0) :]
    with suppress(Exception):
        if search.length is not None and int(search.length) >= 0:
            items = items[: int(search.length)]
    return items


def _label(item: Any, key: Key | None) -> str:
    with suppress(Exception):
        item = id_of(item, key)
    return str(item)
