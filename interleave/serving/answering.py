"""One search in an experiment, with every fallback.

The client and the service take the same steps: `new_search`, `admit`, `rankers_needed`, and then `answer_search`.
"""

from collections.abc import Container, Iterable, Mapping
from itertools import chain
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from interleave.base import limits
from interleave.base.errors import InputError
from interleave.base.ids import Id
from interleave.enrolment.assignment import Assignment, assign, previewed, rolled_out
from interleave.enrolment.duel_pairs import meeting, naming
from interleave.experiment.definition import MIXED, Experiment
from interleave.mixing import METHODS, PINNED, Mix, mix
from interleave.mixing.inputs import Rankings
from interleave.records.record_types import FORMAT, PREVIEW, Impression, as_indexes
from interleave.serving.search import Search, search_key

Given = Container[str] | None  # the rankers that a caller has; None for all

ROLLED_OUT = "rolled_out"

_DUEL = ", as this search is between {} and {} (ask /rankers with the same unit, query and seed)"


class Served(Struct, frozen=True, gc=False):
    """A page to show and to log. `reason` is "mixed", or why it is one ranker's."""

    search: Search
    assignment: Assignment
    mix: Mix
    impression: str
    reason: str
    pair: tuple[int, int]

    def needs_substitute(self, rankings: Rankings) -> bool:
        """Whether only a ranker with no part in this page has answered. Its page is shown then, and not logged."""
        if self.reason != "ranker_failed":
            return False
        rankers, arm = self.mix.rankers, self.assignment.arm
        answered = {ranker for ranker, ranking in rankings.items() if ranking is not None}
        return bool(answered) and answered.isdisjoint(rankers if arm == MIXED else (rankers[0], arm))

    def record(self, time: float, context: dict[str, str] | None = None, search_id: str | None = None) -> Impression:
        search, draft = self.search, self.mix.draft
        pinned = [item for item, team in zip(draft.items, draft.teams) if team == PINNED] if search.pinned else []
        page, rivals = as_indexes(self.mix, pinned)
        return Impression(
            FORMAT,
            id=self.impression,
            unit=search.unit,
            time=round(time * 1e6) / 1e6,  # several times as quick as round(time, 6)
            query=search.query,
            rankings=self.mix.rankings,
            page=page,
            teams=draft.teams,
            rivals=rivals,
            depth=0 if search.length is None else search.offset + search.length,
            offset=search.offset,
            pinned=pinned,
            arm=self.assignment.arm,
            baseline=self.pair[0],
            challenger=self.pair[1],
            context=context or {},
            shown_by=draft.shown_by,
            search_id=search_id,
        )


class SearchResult(Struct, frozen=True, gc=False):
    """The items to show. `served` is what to log; it is None for a fallback, and `reason` then says why.

    `seed` asks for the search's other pages. `failed` are the rankers whose failure changed this one.
    """

    items: list[Any]
    reason: str
    seed: str
    served: Served | None = None
    failed: list[str] = []

    @property
    def shown_by(self) -> str | None:
        """Whose whole page the method picked, if it is one that does."""
        return None if self.served is None else self.served.mix.shown_by


def admit(experiment: Experiment | None, unit: str, arm: str | None, obstacle: str | None = None) -> Assignment | str:
    """The unit's assignment, or the reason why it has none. `obstacle` is the caller's reason why it cannot log."""
    if experiment is None:
        return obstacle or "unknown_experiment"
    if not obstacle and (preview := previewed(experiment, unit)):
        return preview
    if experiment.state != "running":
        return ROLLED_OUT if rolled_out(experiment, unit) else experiment.state
    return obstacle or assign(experiment, unit, arm) or "not_enrolled"


def ranker_outside(experiment: Experiment, reason: str) -> str:
    """Whose page a unit gets that `admit` turned away for this reason."""
    return experiment.rollout.ranker if experiment.rollout and reason == ROLLED_OUT else experiment.rankers[0]


def check_control(experiment: Experiment, rankings: Mapping[str, object]) -> None:
    """Only a duel may lack the control, or a rollout, even one that was just taken back."""
    may_lack_it = experiment.dueling or (experiment.rollouts and experiment.state == "stopped")
    if experiment.rankers[0] not in rankings and not may_lack_it:
        raise lacks_ranker(experiment.rankers[0], ", which is the control")


def lacks_ranker(ranker: str, why: str = "") -> InputError:
    return InputError(f"rankings lacks the ranker {ranker!r}{why}; give None (null in JSON) for a ranker that failed")


def keeping_its_pair(
    experiment: Experiment, admission: Assignment | str, search: Search, seed: Id | None, given: Given = None
) -> Search:
    """If the caller gave no `seed` and a schedule may move, the search with a seed that names its pair."""
    if not experiment.retire or seed not in (None, "") or isinstance(admission, str) or admission.arm != MIXED:
        return search
    pair = meeting(experiment, search_key(experiment.salt, search), search.seed, given)
    return replace(search, seed=naming(search.seed, pair))


def rankers_needed(
    experiment: Experiment, admission: Assignment | str, search: Search, given: Given = None
) -> list[str]:
    """Whose rankings the page needs, of those `given`. One ranker's page needs the control's only if that fails."""
    if isinstance(admission, str):
        return [ranker_outside(experiment, admission)]
    placed, _, on_page = _meeting(experiment, admission, search, given)
    return on_page if placed.arm == MIXED else [placed.arm]


def _meeting(
    experiment: Experiment, assignment: Assignment, search: Search, given: Given
) -> tuple[Assignment, tuple[int, int], list[str]]:
    """The page's arm, the indexes of the pair that is compared, and the rankers on the page."""
    rankers = experiment.rankers
    if len(rankers) == 2:
        return assignment, (0, 1), rankers
    pair = 0, assignment.challenger
    if assignment.arm == MIXED and experiment.dueling:
        first, *second = meeting(experiment, search_key(experiment.salt, search), search.seed, given)
        pair = (first, second[0]) if second else (0, first or 1)
        assignment = assignment if second else Assignment(rankers[first], pair[1], assignment.preview)
    return assignment, pair, rankers if experiment.multileaved else [rankers[pair[0]], rankers[pair[1]]]


def answer_search(
    experiment: Experiment | None,
    admission: Assignment | str,
    search: Search,
    rankings: Rankings,
    preferred: Iterable[str],
) -> SearchResult:
    """The experiment's page for a unit that `admit` let in, and else a fallback from the `preferred` rankers.

    A page without a ranker is a slice of another list than one with it. So one that has failed stays out of the search,
    unless no other answers.
    """
    if experiment is None:
        return fall_back(search, rankings, preferred, str(admission))
    if search.failed:
        left_out = dict.fromkeys(search.left_out(experiment))
        without = {**rankings, **left_out}
        rankings = without if _any_answered(without) else {**left_out, **rankings}
    if isinstance(admission, str):
        ranker = ranker_outside(experiment, admission)
        reason = "ranker_failed" if admission == ROLLED_OUT and rankings.get(ranker) is None else admission
        result = fall_back(search, rankings, (ranker, *preferred), reason)
        changed = rankings.get(ranker, ()) is None
    else:
        served = serve(experiment, admission, search, rankings)
        changed = served.reason == "ranker_failed"
        if changed and served.needs_substitute(rankings):
            result = fall_back(search, rankings, preferred, served.reason)
        else:
            check_depth(served)
            result = SearchResult(served.mix.items, served.reason, search.given_seed, served)
    return _remembering_failures(result, experiment, search, rankings) if changed else result


def _remembering_failures(
    result: SearchResult, experiment: Experiment, search: Search, rankings: Rankings
) -> SearchResult:
    failed = {str(at): ranker for at, ranker in enumerate(experiment.rankers) if rankings.get(ranker, ()) is None}
    if _any_answered(rankings):  # an empty page leaves nothing to repeat
        search = replace(search, failed="".join(failed))
    return replace(result, seed=search.given_seed, failed=list(failed.values()))


def _any_answered(rankings: Rankings) -> bool:
    return any(ranking is not None for ranking in rankings.values())


def check_depth(served: Served) -> None:
    search, most = served.search, limits.RANKING_LENGTH
    if search.offset + (search.length or 0) > most or len(served.mix.draft.items) > most:
        raise InputError(f"offset + length must be at most {most}")


def fall_back(search: Search, rankings: Rankings, preferred: Iterable[str], reason: str) -> SearchResult:
    """One ranker's own page, which is no part of the experiment."""
    return SearchResult(unmixed(fallback_ranking(rankings, preferred), search), reason, search.given_seed)


def fallback_ranking(rankings: Rankings, preferred: Iterable[str]) -> Iterable[Any] | None:
    """That of the first `preferred` ranker that answered, or else of any other."""
    for ranker in chain(preferred, rankings):
        if (ranking := rankings.get(ranker)) is not None:
            return ranking
    return None


def serve(experiment: Experiment, assignment: Assignment, search: Search, rankings: Rankings) -> Served:
    """The page for an enrolled unit.

    Args:
        experiment: From `interleave.experiment.create`.
        assignment: The unit's, from `interleave.enrolment.assign`.
        search: What the host asks for.
        rankings: By ranker, its ids from rank 1, or None if it failed. It must hold those of `rankers_needed`.

    Returns:
        The page as `mix`, its `impression` id, and `record(time)`, which gives the impression to log.
    """
    alone = "last_one_left" if assignment.arm == MIXED else "plain_arm"
    assignment, pair, on_page = _meeting(experiment, assignment, search, rankings)
    method = experiment.method
    try:
        if assignment.arm == MIXED:
            offered, reason = {}, MIXED
            for ranker in on_page:
                offered[ranker] = ranking = rankings[ranker]
                if ranking is None:
                    reason = "ranker_failed"
        else:
            shown = on_page[0] if rankings[assignment.arm] is None else assignment.arm
            offered = dict.fromkeys(on_page, ()) | {assignment.arm: None, shown: rankings[shown]}
            reason = "ranker_failed" if rankings[assignment.arm] is None else alone
            if METHODS[method].whole_pages:
                method = "team_draft"  # no coin may pick the ranking that only stands in as empty
    except KeyError as error:
        duel = _DUEL.format(*on_page) if experiment.dueling and assignment.arm == MIXED else ""
        raise lacks_ranker(error.args[0], duel) from None
    key = search_key(experiment.salt, search)
    page = mix(
        offered,
        method,
        search.length,
        key,
        offset=search.offset,
        exclude=search.exclude,
        pinned=search.pinned,
    )
    id = f"{key}-{search.offset}"
    if assignment.preview:  # with the arm, as the same search may be previewed in another
        id = f"{PREVIEW}{id}-{[MIXED, *experiment.rankers].index(assignment.arm)}"
        reason = reason if reason == "ranker_failed" else "preview"
    return Served(search, assignment, page, id, reason, pair)


def unmixed(ranking: Iterable[Any] | None, search: Search) -> list[Any]:
    """One ranker's page, with the same exclusions, pins and paging as a mixed one."""
    alone = {"the ranking": ranking, "": None}
    return mix(
        alone, length=search.length, seed="", offset=search.offset, exclude=search.exclude, pinned=search.pinned
    ).items
