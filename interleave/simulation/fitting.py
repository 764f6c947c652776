"""Fitting click models to a click log, and scoring them on held-out pages."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from interleave.base.errors import InputError
from interleave.readers.values import Qrels
from interleave.simulation.click_logs import ClickedPage
from interleave.simulation.models import DBN, Blind, ByItem, Chances, PositionBased
from interleave.simulation.queries import File, Query, graded_items
from interleave.simulation.scanning import ClickModel, Floats, Scan
from interleave.stats.position_based import attractions, position_curve

DEPTH = 20  # deeper slots are left out
PRIOR = 3.0  # observations at the overall rate that each parameter starts with
ROUNDS = 500
CONVERGED = 1e-5
MOST_LEVELS = 10


def fit_position_based(log: Iterable[ClickedPage], judgments: Qrels | File | None = None) -> PositionBased:
    """With judgments, attraction is fitted by grade, which carries over to unseen items. Without, it is by item.

    Args:
        log: From `clicked_pages` or `read_click_log`.
        judgments: {query: {item: grade}}, or a file of them.

    Returns:
        The fitted model.
    """
    data = _Data(log, judgments)
    cells = data.keys.ravel(), np.indices(data.keys.shape)[1].ravel()
    shown, clicks = (csr_array((each.ravel(), cells), (data.size, each.shape[1])) for each in (data.shown, data.clicks))
    for counts in (shown, clicks):
        counts.eliminate_zeros()
    looks = position_curve(shown, clicks).looks
    # A model needs a number everywhere. Where nothing ties a position to the first, its click rate is all there is.
    rates = (clicks.sum(axis=0) + 1) / (shown.sum(axis=0) + 2)
    looks = np.where(np.isnan(looks), rates / rates[0], looks)
    looks /= looks.max()
    return PositionBased(data.table(attractions(shown, clicks, looks)), tuple(looks.tolist()))


def fit_dbn(log: Iterable[ClickedPage], judgments: Qrels | File | None = None) -> DBN:
    """Attraction and satisfaction by grade or by item, as in `fit_position_based`, and one persistence.

    Args:
        log: From `clicked_pages` or `read_click_log`.
        judgments: {query: {item: grade}}, or a file of them.

    Returns:
        The fitted model.
    """
    data = _Data(log, judgments)
    there, clicked, keys = data.shown > 0, data.clicks > 0, data.keys.ravel()
    click_below = np.cumsum(clicked[:, ::-1], axis=1)[:, ::-1] > clicked
    attraction, satisfaction, persistence = np.full(data.size, 0.5), np.full(data.size, 0.5), 0.8
    for _ in range(ROUNDS):
        a, s = attraction[data.keys] * there, satisfaction[data.keys] * clicked
        # The chance that a user who is not satisfied here clicks nothing further down.
        quiet = np.ones_like(a)
        for slot in range(a.shape[1] - 1, 0, -1):
            quiet[:, slot - 1] = 1 - persistence + persistence * (1 - a[:, slot]) * quiet[:, slot]
        satisfied = np.where(click_below, 0, s / (s + (1 - s) * quiet))
        went_on = np.where(click_below, 1, (1 - satisfied) * (1 - (1 - persistence) / quiet))
        looks = data.shown.copy()
        looks[:, 1:] *= np.cumprod(went_on[:, :-1], axis=1)
        before = np.concatenate([attraction, satisfaction])
        attraction = _rates(keys, data.clicks.ravel(), looks.ravel(), data.size)
        satisfaction = _rates(keys, (data.clicks * satisfied).ravel(), data.clicks.ravel(), data.size)
        could_go_on = (looks * (1 - satisfied))[:, :-1][there[:, 1:]].sum()
        persistence = float((looks[:, 1:].sum() + 1) / (could_go_on + 2))
        if np.abs(np.concatenate([attraction, satisfaction]) - before).max() < CONVERGED:
            break
    return DBN(data.table(attraction), data.table(satisfaction), persistence)


def fit_blind(log: Iterable[ClickedPage]) -> Blind:
    """The click rate by rank alone: the baseline that a model of relevance has to beat.

    Args:
        log: From `clicked_pages` or `read_click_log`.

    Returns:
        The fitted model.
    """
    data = _Data(log, None)
    return Blind(1.0, tuple((data.clicks.sum(axis=0) / data.shown.sum(axis=0)).tolist()))


def perplexity(model: ClickModel, log: Iterable[ClickedPage], judgments: Qrels | File | None = None) -> float:
    """How surprised a model is by a click at each position, not knowing the other clicks.

    Args:
        model: A click model.
        log: From `clicked_pages` or `read_click_log`.
        judgments: {query: {item: grade}}, or a file of them. A model by grade needs them.

    Returns:
        The mean over positions; 1 is perfect.
    """
    data = _Data(log, judgments)
    scan, rows = Scan.of_pages(model, data.pages)
    rates = scan.click_rates()[rows].clip(1e-9, 1 - 1e-9)
    bits = data.clicks * np.log2(rates) + (data.shown - data.clicks) * np.log2(1 - rates)
    return float(np.mean(2 ** (-bits.sum(axis=0) / data.shown.sum(axis=0))))


class _Data:
    """[distinct page, slot]: how often it was shown and clicked, and the key of its item's parameters."""

    def __init__(self, log: Iterable[ClickedPage], judgments: Qrels | File | None) -> None:
        graded, top_grade = ({}, 1.0) if judgments is None else graded_items(judgments)
        counts = Counter(page for page in log if page.items and (not graded or page.query in graded))
        queries = {page.query: Query(page.query, graded.get(page.query, {}), {}, top_grade) for page in counts}
        self.pages = [(queries[page.query], page.items[:DEPTH]) for page in counts]
        shape = (len(counts), max((len(items) for _, items in self.pages), default=0))
        self.shown, self.clicks, self.keys = np.zeros(shape), np.zeros(shape), np.zeros(shape, dtype=np.intp)
        whole = all(grade % 1 == 0 for grades in graded.values() for grade in grades.values())
        levels = min(int(top_grade), MOST_LEVELS) if whole else MOST_LEVELS
        self._items: dict[tuple[str, str], int] = {}
        for row, ((query, items), (page, count)) in enumerate(zip(self.pages, counts.items())):
            self.shown[row, : len(items)] = count
            self.clicks[row, [position - 1 for position in page.clicked if position <= DEPTH]] = count
            self.keys[row, : len(items)] = [
                round(query.relevance(item) * levels)
                if graded
                else self._items.setdefault((query.id, item), len(self._items))
                for item in items
            ]
        self.size = len(self._items) or levels + 1
        if not self.clicks.any():
            raise InputError(f"the click log has no click{' on a judged query' if graded else ''}")

    def table(self, values: Floats) -> Chances:
        if not self._items:
            seen = np.unique(self.keys[self.shown > 0])
            return tuple(np.interp(np.arange(self.size), seen, values[seen]).tolist())
        chances: dict[str, dict[str, float]] = {}
        for (query, item), value in zip(self._items, values.tolist()):
            chances.setdefault(query, {})[item] = value
        return ByItem(chances, float(values.mean()))


def _rates(keys: NDArray[np.intp], hits: Floats, trials: Floats, size: int) -> Floats:
    """Each key's rate, drawn towards the overall rate, so that one click on a rare item proves little."""
    overall = (hits.sum() + 1) / (trials.sum() + 2)
    return np.asarray((np.bincount(keys, hits, size) + PRIOR * overall) / (np.bincount(keys, trials, size) + PRIOR))
