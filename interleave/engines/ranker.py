"""A search that is yet to be sent, and its answer in one shape for all engines."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from inspect import isawaitable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from interleave.base.errors import InputError
from interleave.base.ids import as_text


class Hit(Struct, frozen=True):
    """A document that was found. `fields` is its `_source`, or Solr's document. `raw` is the engine's whole hit."""

    id: str
    fields: Mapping[str, Any] = {}
    raw: Mapping[str, Any] = {}


class Answer(Struct, frozen=True):
    """What an engine said.

    Attributes:
        hits: From rank 1.
        total: How many documents match; None if the engine did not count.
        total_is_exact: False where `total` is only a lower bound.
        facets: The aggregations or facets, in the engine's own shape.
        raw: The engine's whole answer.
        partial: Why some documents were not searched; empty if all were.
    """

    hits: list[Hit]
    total: int | None = None
    total_is_exact: bool = False
    facets: Mapping[str, Any] = {}
    raw: Mapping[str, Any] = {}
    partial: str = ""


class EngineRanker(Struct, frozen=True):
    """A search for `interleave.engines.mix`. `ask(depth)` sends it, and gives the `Answer` or an awaitable of it."""

    ask: Callable[[int], Answer | Awaitable[Answer]]

    def then(self, change: Callable[[list[Hit]], Iterable[Hit]]) -> "EngineRanker":
        """The same search, with its hits changed before they are mixed.

        Args:
            change: Takes the hits from rank 1, and gives the ranking.
        """

        def changed(answer: Answer) -> Answer:
            return replace(answer, hits=list(change(answer.hits)))

        return EngineRanker(lambda depth: after(self.ask(depth), changed))


def after(result: Any, step: Callable[[Any], Any]) -> Any:
    """`step(result)`, or a coroutine of that if an async client gave the result."""

    async def awaited() -> Any:
        return step(await result)

    return awaited() if isawaitable(result) else step(result)


def id_in(document: Mapping[str, Any], field: str) -> str:
    if field not in document:
        raise InputError(f"a hit has no field {field!r}: ask the engine for it, or name another as id_field")
    return as_text(document[field], f"the field {field!r} of a hit")
