"""The rules of a rollout, and the record of its changes."""

import time

from interleave.base.errors import InputError
from interleave.experiment.definition import Experiment, RolloutChange
from interleave_service.store.endings import ended_note
from interleave_service.store.exceptions import Conflict

MOST_CHANGES = 100  # every client fetches them


def note_rollout(experiment: Experiment) -> None:
    """Call it after any change. It refuses one that leaves a rollout where there can be none."""
    rollout, last = experiment.rollout, experiment.rollouts[-1].rollout if experiment.rollouts else None
    if rollout and rollout.ranker not in experiment.rankers:
        raise InputError(f"{rollout.ranker!r} cannot be rolled out: the rankers are {', '.join(experiment.rankers)}")
    if rollout and experiment.state != "stopped":
        remedy = "take the rollout back first" if last else 'set `state` to "stopped" with it'
        raise Conflict(f"only a stopped experiment can have a `rollout`; {remedy}")
    if rollout != last:
        experiment.rollouts = [*experiment.rollouts, RolloutChange(round(time.time(), 3), rollout)][-MOST_CHANGES:]
        if experiment.ended is not None:
            experiment.note = ended_note(experiment)
