"""Recording and undoing exclusions. They are part of the experiment, so each change renews its stored report."""

import time
from collections.abc import Set
from secrets import token_hex

from interleave.experiment.exclusions import MOST_EXCLUSIONS, Exclusion, NewExclusion
from interleave_service.store import Store
from interleave_service.store.exceptions import Conflict, NotFound
from interleave_service.store.experiments import LISTING, Listing


def record(store: Store, name: str, wanted: NewExclusion, experiment_id: str | None = None) -> tuple[Exclusion, bool]:
    """The exclusion, and whether it is new."""
    new = wanted.recorded(token_hex(4), round(time.time(), 3))

    def add(listing: Listing) -> tuple[Exclusion, bool]:
        recorded = listing.find(name, experiment_id).exclusions
        for old in recorded:
            if (old.unit, old.since, old.until) == (new.unit, new.since, new.until):
                if old.reason != new.reason:
                    raise Conflict(f"this is excluded already, as {old.id}, with another reason: {old.reason}")
                return old, False
        if len(recorded) >= MOST_EXCLUSIONS:
            raise Conflict(f"an experiment has at most {MOST_EXCLUSIONS} exclusions; keep bots out where you mix")
        recorded.append(new)
        return new, True

    return LISTING.edit(store, add)


def undo(store: Store, name: str, id: str) -> None:
    def remove(listing: Listing) -> None:
        experiment = listing.find(name)
        if all(each.id != id for each in experiment.exclusions):
            raise NotFound(f"the experiment {name!r} has no exclusion {id[:100]!r}")
        experiment.exclusions = [each for each in experiment.exclusions if each.id != id]

    LISTING.edit(store, remove)


def forget_units(listing: Listing, units: Set[str]) -> None:
    """For an erasure. An exclusion goes whole, since its reason may tell of the person too."""
    for experiment in (*listing.experiments.values(), *listing.deleted):
        experiment.exclusions = [each for each in experiment.exclusions if each.unit not in units]
        experiment.preview = {unit: arm for unit, arm in experiment.preview.items() if unit not in units}
