"""What the service records of an experiment with a planned end: its pauses, and that it has ended."""

import time

from interleave.experiment.definition import Experiment
from interleave_service.store.exceptions import Conflict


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
