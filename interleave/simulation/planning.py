"""Who is likely to win, and how much traffic a verdict will take."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, replace
from numpy.typing import NDArray

from interleave.base.errors import InputError
from interleave.crediting import RULES, Rule
from interleave.crediting.fairness import require_unbiased
from interleave.experiment.definition import Experiment, create, define
from interleave.mixing import METHODS
from interleave.readers.values import Qrels
from interleave.records.export_layout import EXPERIMENT_FILE
from interleave.results.learned import Learned
from interleave.results.plan import CAVEAT, LEARNED_CAVEAT, ModelForecast, Need, Plan
from interleave.simulation import learned_users
from interleave.simulation.duel_sizing import Duels
from interleave.simulation.models import click_model
from interleave.simulation.moments import (
    Moments,
    PageMeasure,
    clicks,
    moments_grid,
    own_page_moments,
    satisfaction,
)
from interleave.simulation.pages import LONGEST_EXACT_PAGE, Pages
from interleave.simulation.population import ONE_TIME_USERS, Population
from interleave.simulation.queries import File, QuerySet, Rankers, query_set
from interleave.simulation.scanning import ClickModel, Floats
from interleave.simulation.sizing import Size, ab_size, interleaving_size

USUAL_MODELS = ("position", "perfect", "navigational", "informational", "dbn")
USUAL_LENGTH = 10
RESAMPLES = 200
MOST_CASES = (2**22, 2**16)  # pages times sets of clicks for a query: credited as arrays, and one by one

_Sizes = tuple[float, Size, Size, list[Size]]  # the preference; the size, that with an end, and each resample's


def plan(
    rankers: Rankers | QuerySet,
    judgments: Qrels | File | Learned | None = None,
    *,
    models: str | Sequence[str] | Mapping[str, str | ClickModel] | None = None,
    population: Population | None = None,
    power: float = 0.8,
    length: int | None = None,
    method: str = "team_draft",
    credit: str = "",
    alpha: float = 0.05,
    margin: float = 0.01,
    seed: int = 0,
    progress: Callable[[int], object] | None = None,
) -> Plan:
    """Size an experiment on clicks, from the exact moments of simulated users.

    More than two rankers are planned as duels on a schedule.

    Args:
        rankers: From 2 to 10, as `query_set` takes them, or a `QuerySet`.
        judgments: Grades by query and item, or a file of them. A `QuerySet` has its own. Or a past experiment, as
            an export's folder or what `learn` or `Admin.judgments` gave, whose users are then the defaults below.
        models: The click models to try, by name, or a mapping of your own names to models. The first one leads.
        population: Who searches, how often, and for what.
        power: The chance of a verdict by the impressions given, from 0.5 to 0.99.
        length: The slots on a page: 10 by default, and at most 14.
        method: The mixing method.
        credit: The credit rule; by default the method's own.
        alpha: The error rate.
        margin: Rankers are equivalent within 0.5 ± this.
        seed: Fixes the resampling of queries, and the course of duels.
        progress: Called with the number of queries done, in all pairs.

    Returns:
        The likely winner, and the impressions and days needed, under each model and beside an A/B test.
    """
    _check_request(power, USUAL_LENGTH if length is None else length)
    if isinstance(judgments, str | os.PathLike) and Path(judgments, EXPERIMENT_FILE).exists():
        from interleave.analysis import learn

        judgments = learn(judgments)
    unseen, caveat = None, CAVEAT
    if isinstance(judgments, Learned):
        queries = learned_users.queries_of(rankers, judgments)
        length = learned_users.length_of(judgments, length, USUAL_LENGTH)
        population = population or learned_users.population_of(judgments)
        if population.query_counts is None and not population.query_skew:
            population = replace(population, query_counts=judgments.query_counts)
        unseen = learned_users.unseen_shares(queries, length, population.query_shares(queries))
        models = learned_users.models_of(judgments, length, any(unseen.values())) if models is None else models
        share = sum(judgments.query_counts[query.id] for query in queries.queries) / judgments.searches
        caveat = LEARNED_CAVEAT.format(name=judgments.experiment, length=length, share=share)
    else:
        queries, length = query_set(rankers, judgments), length or USUAL_LENGTH
        population, models = population or ONE_TIME_USERS, USUAL_MODELS if models is None else models
    experiment = create(
        define(name="plan", rankers=queries.rankers, method=method, credit=credit, alpha=alpha, margin=margin)
    )
    rule, users, shares = _plannable_rule(experiment), _named(models, queries), population.query_shares(queries)
    by_model = _query_moments(queries, experiment, length, rule, list(users.values()), progress)
    searched = np.flatnonzero(shares)
    draws = np.random.default_rng(seed).choice(searched, (RESAMPLES, len(searched)))
    sizing = _Sizing(experiment, queries, population, shares, [searched, *draws], power, length, seed)
    forecasts = [sizing.forecast(name, model, by_query) for (name, model), by_query in zip(users.items(), by_model)]
    first, needed = forecasts[0], [forecast.impressions or math.inf for forecast in forecasts]
    return Plan(
        first.winner,
        first.impressions,
        first.days,
        rankers=queries.rankers,
        method=method,
        credit=rule.name,
        power=power,
        alpha=alpha,
        per_day=population.per_day,
        queries=len(searched),
        models_agree=all(forecast.winner == first.winner for forecast in forecasts),
        over_models=(_whole(min(needed)), _whole(max(needed))),
        forecasts=forecasts,
        end=_end_of(first.with_end.impressions),
        caveat=caveat,
        unseen=unseen,
    )


def _end_of(impressions: int | None) -> dict[str, int] | None:
    """Rounded up to two digits."""
    if impressions is None:
        return None
    step = 10 ** max(0, len(str(impressions)) - 2)
    return {"impressions": -(-impressions // step) * step}


def _check_request(power: float, length: int) -> None:
    if not 0.5 <= power <= 0.99:
        raise InputError(f"power must be from 0.5 to 0.99, not {power}")
    if not 1 <= length <= LONGEST_EXACT_PAGE:
        raise InputError(f"a plan takes pages of 1 to {LONGEST_EXACT_PAGE} slots, not {length}; simulate longer ones")


def _plannable_rule(experiment: Experiment) -> Rule:
    method = experiment.method
    if METHODS[method].deep:
        raise InputError(f"{method} draws from whole rankings, so it has too many pages to plan exactly; simulate it")
    require_unbiased(method, experiment.credit, multileaved=False)
    return RULES[experiment.credit]


def _query_moments(
    queries: QuerySet,
    experiment: Experiment,
    length: int,
    rule: Rule,
    models: list[ClickModel],
    progress: Callable[[int], object] | None,
) -> Floats:
    """[model, pair, query, field of `Moments`]"""
    names, method, rows = queries.rankers, experiment.method, []
    duels = [queries.only(names[a], names[b]).queries for a, b in experiment.pairs]
    for done, query in enumerate(chain.from_iterable(zip(*duels)), 1):
        pages = Pages(query, method, length)
        if len(pages.chances) << pages.slot_at.shape[1] > MOST_CASES[pages.slot_values(rule) is None]:
            raise InputError(
                f"{method} with {rule.name} has too many cases to plan exactly; shorten the page, or simulate"
            )
        rows.append(moments_grid(pages, models, [rule])[:, 0])
        if progress and not done % len(duels):
            progress(done // len(duels))
    return np.reshape(rows, (len(queries.queries), len(duels), len(models), -1)).transpose(2, 1, 0, 3)


class _Sizing(Struct, frozen=True):
    """What all click models are sized for. `samples` index the queries: those that are searched, then each resample."""

    experiment: Experiment
    queries: QuerySet
    population: Population
    shares: Floats
    samples: list[NDArray[np.intp]]
    power: float
    length: int
    seed: int

    def forecast(self, name: str, model: ClickModel, by_query: Floats) -> ModelForecast:
        """`by_query` is [pair, query, field of `Moments`]."""
        samples = [
            [Moments(*pair) for pair in np.average(by_query[:, drawn], 1, self.shares[drawn]).tolist()]
            for drawn in self.samples
        ]
        if self.experiment.dueling:
            preference, size, with_end, resampled = self._of_many(samples)
        else:
            preference, size, with_end, resampled = self._of_two([only for (only,) in samples])
        low, high = np.quantile([each.impressions for each in resampled], [0.1, 0.9], method="nearest")
        return ModelForecast(
            **asdict(self._need(size)),
            model=name,
            preference=preference,
            resampled=(_whole(low), _whole(high)),
            same_winner=sum(each.winner == size.winner for each in resampled) / RESAMPLES,
            ab_clicks=self._ab_test(clicks, model),
            ab_satisfaction=self._ab_test(satisfaction, model),
            with_end=self._need(with_end),
        )

    def _of_two(self, samples: list[Moments]) -> _Sizes:
        settings = self.power, self.experiment.alpha, self.experiment.margin, self.population.searches_per_user
        size, *resampled = (interleaving_size(each, *settings) for each in samples)
        return samples[0].preference, size, interleaving_size(samples[0], *settings, planned_end=True), resampled

    def _of_many(self, samples: list[list[Moments]]) -> _Sizes:
        """Only the queries as they are searched are played out. A resample scales that size by its outlook."""
        duels, *others = (Duels(self.experiment, each, self.population.searches_per_user) for each in samples)
        outlook, size = duels.outlook(), duels.size(self.power, self.seed)
        scale = size.impressions / outlook.impressions if size.impressions < math.inf else math.inf
        resampled = [Size(each.winner, scale * each.impressions) for each in map(Duels.outlook, others)]
        return outlook.preference, size, Size(size.winner, duels.end(self.power, self.seed)), resampled

    def _ab_test(self, measure: PageMeasure, model: ClickModel) -> Need:
        """With an arm for each ranker, until the best has beaten the second."""
        arms = [
            own_page_moments(measure, self.queries.queries, ranker, model, self.length, self.shares)
            for ranker in self.queries.rankers
        ]
        a, b = sorted(np.argsort([arm.mean for arm in arms])[-2:].tolist())
        size = ab_size(arms[a], arms[b], self.power, self.experiment.alpha / len(self.experiment.pairs))
        return self._need(Size(None if size.winner is None else (a, b)[size.winner], size.impressions * len(arms) / 2))

    def _need(self, size: Size) -> Need:
        name, whole = None if size.winner is None else self.queries.rankers[size.winner], _whole(size.impressions)
        return Need(name, whole, None if whole is None else whole / self.population.per_day)


def _named(models: str | Sequence[str] | Mapping[str, str | ClickModel], queries: QuerySet) -> dict[str, ClickModel]:
    if isinstance(models, str):
        models = [models]
    if isinstance(models, Sequence) and all(isinstance(name, str) for name in models):
        models = {name: name for name in models}
    if not models or not isinstance(models, Mapping):
        raise InputError("models must be a list of names, or map a name of your choice to each click model")
    return {name: click_model(model, queries.top_grade) for name, model in models.items()}


def _whole(impressions: float) -> int | None:
    return None if impressions == math.inf else math.ceil(impressions)
