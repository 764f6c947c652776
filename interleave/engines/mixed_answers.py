"""Mixing the answers of engines into a page."""

from collections.abc import Awaitable, Mapping
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import Any, overload

from msgspec.structs import asdict, replace

from interleave.base import limits
from interleave.client import AsyncClient, Client, Page
from interleave.client.items import Key, is_id
from interleave.client.salvage import salvaged_items, salvaged_search
from interleave.engines.ranker import Answer, EngineRanker, Hit, after
from interleave.serving.search import Search

MOST_HITS = 10_000  # OpenSearch and Elasticsearch refuse a larger size


class PartialAnswerError(Exception):
    """The engine answered with status 200, but had not searched all documents."""


class EnginePage(Page, frozen=True):
    """A `Page` whose items are `Hit`s. `answers` holds, by ranker, the answers that it was made from.

    `total`, `total_is_exact` and `facets` are those of the answer with the largest total, and of the first among
    equals. The page draws on all answers, so a smaller total would end the paging early.
    """

    total: int | None = None
    total_is_exact: bool = False
    facets: Mapping[str, Any] = {}
    answers: Mapping[str, Answer] = {}


@overload
def mix(
    client: Client, experiment: str, *, rankings: Mapping[str, Any], length: int, depth: int = 0, **options: Any
) -> EnginePage: ...
@overload
def mix(
    client: AsyncClient, experiment: str, *, rankings: Mapping[str, Any], length: int, depth: int = 0, **options: Any
) -> Awaitable[EnginePage]: ...
def mix(
    client: Client | AsyncClient,
    experiment: str,
    *,
    rankings: Mapping[str, Any],
    length: int,
    depth: int = 0,
    **options: Any,
) -> Any:
    """`client.mix`, with searches as rankers. Each is asked for all the hits that the page can need.

    Args:
        client: With an `AsyncClient`, await the result.
        experiment: The experiment's name.
        rankings: By ranker, with the control first: an `EngineRanker`, or any ranker of `client.mix` that gives `Hit`s.
        length: The slots on the page.
        depth: Ask for at least this many hits. It is for a ranking whose order depends on how many are asked for.
        **options: The other arguments of `client.mix`, such as `unit`, `query`, `offset`, `seed` and `exclude`.

    Returns:
        The page, with the total and the facets.
    """
    window = salvaged_search(None, length, options.get("offset", 0), options.get("exclude"), options.get("pinned"))
    answers: dict[str, Answer] = {}

    def keep(name: str, answer: Answer) -> list[Hit]:
        answers[name] = answer
        if answer.partial:
            raise PartialAnswerError(answer.partial)
        return answer.hits

    def run(name: str, ranker: EngineRanker) -> Any:
        return after(ranker.ask(max(depth, _depth(window))), partial(keep, name))

    rankers = {
        name: partial(run, name, ranker) if isinstance(ranker, EngineRanker) else ranker
        for name, ranker in rankings.items()
    }
    key = options.pop("key", None) or attrgetter("id")
    options["exclude"] = window.exclude  # an iterator has now been read
    mixed = client.mix(experiment, rankings=rankers, length=length, key=key, **options)
    return after(mixed, lambda page: _finish(page, list(rankers), answers, window, key))


def _depth(window: Search) -> int:
    """Excluded and pinned items leave each ranking before it is mixed."""
    if window.length is not None:
        with suppress(TypeError, ValueError):  # `client.mix` names a bad argument
            removed = sum(len(list(items)) for items in (window.exclude, window.pinned) if items is not None)
            return min(max(int(window.offset), 0) + max(int(window.length), 1) + removed, MOST_HITS)
    return limits.RANKING_LENGTH


def _finish(page: Page, names: list[str], arrived: dict[str, Answer], window: Search, key: Key) -> EnginePage:
    answers = {name: arrived[name] for name in names if name in arrived}
    used = {name: answer for name, answer in answers.items() if name not in page.failed and not answer.partial}
    if len(page.failed) == len(names) and (spare := next((name for name in answers if answers[name].partial), None)):
        # With no experiment the user would have seen this answer. Its clicks must not count, so it has no impression.
        used = {spare: answers[spare]}
        page = replace(page, items=salvaged_items(answers[spare].hits, window, key), impression=None)
    page = replace(page, items=[Hit(str(item)) if is_id(item) else item for item in page.items])  # pinned by id
    widest = max(used.values(), key=lambda answer: answer.total or 0, default=Answer([]))
    counts: dict[str, Any] = {"total": widest.total, "total_is_exact": widest.total_is_exact, "facets": widest.facets}
    return EnginePage(**asdict(page) | counts, answers=used)
