"""Moving an experiment's schedule of duels to what its latest report says."""

import msgspec
from msgspec import Struct

from interleave.experiment.definition import Experiment
from interleave.results.leaderboard import Leaderboard
from interleave_service.store import Store
from interleave_service.store.experiments import LISTING, Listing
from interleave_service.worker.stored_reports import StoredReport


class _Report(Struct):
    leaderboard: Leaderboard | None = None


def move_schedule(store: Store, experiment: Experiment, stored: StoredReport) -> None:
    """Any worker may call it: an older report never undoes a newer one's move. A void report moves nothing."""
    board = msgspec.json.decode(stored.report, type=_Report).leaderboard if experiment.retire and stored.ready else None
    if board is None or board.followed_by(experiment) == experiment:
        return

    def move(listing: Listing) -> None:
        current = listing.experiments.get(experiment.name)
        if current is not None and current.id == experiment.id and current.scheduled <= stored.time:
            listing.experiments[current.name] = msgspec.structs.replace(
                board.followed_by(current), scheduled=stored.time
            )

    LISTING.edit(store, move)
