"""Simulating and crediting millions of impressions as arrays, for studies. It writes no log."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray

from interleave.crediting import Rule
from interleave.crediting.summed_rules import finish
from interleave.simulation.pages import Pages
from interleave.simulation.scanning import ClickModel, Clicks, Floats, Scan, stack


class SampledImpressions(Struct, frozen=True):
    """A row for each impression: its query's index, its page's index within that query's, its clicks and credit."""

    query: NDArray[np.intp]
    page: NDArray[np.intp]
    clicks: Clicks
    credit: Floats


class Sampler:
    """Draws impressions from the `Pages` of each query. Queries come with the given weights, or uniformly."""

    def __init__(
        self,
        pages: Sequence[Pages],
        model: ClickModel,
        rule: str | Rule | None = None,
        weights: ArrayLike | None = None,
    ) -> None:
        """Prepare the arrays that samples are drawn from.

        Args:
            pages: Those of each query.
            model: The click model.
            rule: A credit rule or its name; by default the method's own.
            weights: How often each query is asked; by default equally.
        """
        self._pages = pages
        self._rule = pages[0].rule(rule)
        counts = [len(each.chances) for each in pages]
        self._query = np.repeat(np.arange(len(pages)), counts)
        self._page = np.concatenate([np.arange(count) for count in counts])
        chances = np.concatenate([each.chances for each in pages])
        if weights is not None:
            chances *= np.asarray(weights)[self._query]
        self._chances = chances / chances.sum()
        self._scan = Scan.joined([each.scan(model) for each in pages])
        values = [found for each in pages if (found := each.slot_values(self._rule)) is not None]
        self._values = stack(values) if values else None

    def sample(self, impressions: int, rng: np.random.Generator) -> SampledImpressions:
        """Draw independent impressions.

        Args:
            impressions: How many to draw.
            rng: The source of chance.

        Returns:
            The query, page, clicks and credit of each.
        """
        rows = np.repeat(np.arange(len(self._chances)), rng.multinomial(impressions, self._chances))
        rng.shuffle(rows)
        clicks = self._scan.draw(rng, rows)
        return SampledImpressions(self._query[rows], self._page[rows], clicks, self._credit(rows, clicks))

    def _credit(self, rows: NDArray[np.intp], clicks: Clicks) -> Floats:
        if self._values is None:
            pages = zip(self._query[rows].tolist(), self._page[rows].tolist(), clicks)
            return np.array([self._pages[query].credit(self._rule, page, row) for query, page, row in pages])
        sums = np.zeros(len(rows))
        for values, clicked in zip(self._values.T, clicks.T):
            sums += values[rows] * clicked
        return finish(self._rule, sums)
