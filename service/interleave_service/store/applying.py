"""Making several experiments as they are defined, all or none."""

from collections import Counter

from interleave.base.errors import InputError
from interleave.experiment import changes
from interleave.experiment.definition import Definition
from interleave.protocol.messages import Outcome
from interleave_service.store import Store, experiments
from interleave_service.store.exceptions import Conflict
from interleave_service.store.experiments import LISTING, Listing


def apply(store: Store, wanted: list[Definition], dry_run: bool) -> list[Outcome]:
    """The outcomes, in the order given."""
    for name, count in Counter(each.name for each in wanted).items():
        if count > 1:
            raise InputError(f"the `name` {name!r} is given to {count} experiments")

    def apply_all(listing: Listing) -> list[Outcome]:
        # Those that stop go first, as they give up their part of a layer.
        in_order = sorted(wanted, key=lambda each: changes.given(each).get("state") != "stopped")
        outcomes = {each.name: _apply(listing, each) for each in in_order}
        return [outcomes[each.name] for each in wanted]

    outcomes = apply_all(LISTING.read(store))  # on a copy, so that the slow checks are done before the store is locked
    if dry_run or all(each.action == "unchanged" for each in outcomes):
        return outcomes
    return LISTING.edit(store, apply_all)


def _apply(listing: Listing, wanted: Definition) -> Outcome:
    try:
        if (old := listing.experiments.get(wanted.name)) is None:
            experiments.check(wanted)
            return Outcome(wanted.name, "created", [], experiments.add(listing, wanted).state)
        fields = changes.redefined(old, wanted)
        differences = changes.differences(old, fields)
        experiments.alter(listing, old, fields)
    except InputError as error:
        kind = Conflict if isinstance(error, Conflict) else InputError
        raise kind(f"experiment {wanted.name!r}: {error}") from None
    return Outcome(old.name, "updated" if fields else "unchanged", differences, old.state, old.note)
