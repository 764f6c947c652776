"""What the service records as an experiment's state changes: its pauses, its planned end and its rollouts."""

import time

from interleave.base.errors import InputError
from interleave.experiment.definition import Experiment, RolloutChange
from interleave_service.store.exceptions import Conflict

MOST_ROLLOUT_CHANGES = 100  # every client fetches them


def note_state(experiment: Experiment, state: str) -> None:
    """Call it before the state changes. Time in which an experiment does not run is no part of its plan."""
    if experiment.end is None:
        return
    if experiment.ended is not None:
        if state != "stopped":
            raise Conflict(
                f"the experiment {experiment.name!r} has reached its planned end, and later traffic would not count; "
                "create a new one"
            )
    elif state == "running":
        experiment.pauses = [(begin, stop or time.time()) for begin, stop in experiment.pauses]
    elif experiment.state == "running":
        experiment.pauses.append((time.time(), None))


def ended_note(experiment: Experiment) -> str:
    return "Reached its planned end." + ("" if experiment.rollout else f" Everyone gets {experiment.rankers[0]}.")


def note_rollout(experiment: Experiment) -> None:
    """Call it after any change. It refuses one that leaves a rollout where there can be none."""
    rollout, last = experiment.rollout, experiment.rollouts[-1].rollout if experiment.rollouts else None
    if rollout and rollout.ranker not in experiment.rankers:
        raise InputError(f"{rollout.ranker!r} cannot be rolled out: the rankers are {', '.join(experiment.rankers)}")
    if rollout and experiment.state != "stopped":
        remedy = "take the rollout back first" if last else 'set `state` to "stopped" with it'
        raise Conflict(f"only a stopped experiment can have a `rollout`; {remedy}")
    if rollout != last:
        experiment.rollouts = [*experiment.rollouts, RolloutChange(round(time.time(), 3), rollout)][
            -MOST_ROLLOUT_CHANGES:
        ]
        if experiment.ended is not None:
            experiment.note = ended_note(experiment)
