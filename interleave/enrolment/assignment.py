"""Which units take part in an experiment, and in which arm. Test vectors freeze these hashes."""

from hashlib import blake2b

from msgspec import Struct

from interleave.base.errors import InputError
from interleave.experiment.definition import MIXED, Experiment


class Assignment(Struct, frozen=True, gc=False):
    """A unit's arm (`MIXED` or a ranker's name), and the index of its challenger, where it keeps to one."""

    arm: str
    challenger: int
    preview: bool = False


def assign(experiment: Experiment, unit: str, arm: str | None = None) -> Assignment | None:
    """Where a unit belongs in an experiment. The answer is the same in every process.

    Args:
        experiment: From `interleave.experiment.definition.create`.
        unit: The unit's id.
        arm: The host's choice, where its own flag system assigns units.

    Returns:
        The unit's arm and challenger, or None if it takes no part.
    """
    if experiment.assignment == "host":
        if arm is None:
            return None
        if arm not in experiment.arms:
            raise InputError(f"the experiment has no arm {arm!r}; choose from {', '.join(experiment.arms)}")
    elif arm is not None:
        raise InputError('arm is only for experiments created with assignment "host"')
    elif not _enrolled(experiment, unit):
        return None
    else:
        arm = MIXED if len(experiment.arms) == 1 else _arm(experiment, unit)
    return _placed(experiment, unit, arm)


def previewed(experiment: Experiment, unit: str) -> Assignment | None:
    """What a preview unit gets, whatever the state and the traffic."""
    arm = experiment.preview_of(unit)
    return None if arm is None else Assignment(arm, _placed(experiment, unit, arm).challenger, preview=True)


def rolled_out(experiment: Experiment, unit: str) -> bool:
    """Raising the share keeps everyone who was in."""
    return experiment.rollout is not None and point("rollout", experiment.salt, unit) < experiment.rollout.share


def _placed(experiment: Experiment, unit: str, arm: str) -> Assignment:
    rankers = experiment.rankers
    if arm != MIXED:
        return Assignment(arm, rankers.index(arm) or 1)
    if len(rankers) == 2 or experiment.design != "challengers":
        return Assignment(arm, 1)
    return Assignment(arm, 1 + int(point("challenger", experiment.salt, unit) * (len(rankers) - 1)))


def point(purpose: str, salt: str, unit: str) -> float:
    """A number in [0, 1) that is fixed for the unit, and independent between purposes and salts."""
    return int.from_bytes(blake2b(f"{purpose}:{salt}:{unit}".encode()).digest()[:6]) / 2**48


def _enrolled(experiment: Experiment, unit: str) -> bool:
    """A unit's place never moves, so raising the traffic keeps everyone who was in."""
    if experiment.layer is None:
        return experiment.traffic == 1 or point("traffic", experiment.salt, unit) < experiment.traffic
    place, before = point("layer", experiment.layer, unit), 0.0
    for start, end in experiment.reserved:
        if start <= place < end:
            return before + place - start < experiment.traffic
        before += end - start
    return False


def _arm(experiment: Experiment, unit: str) -> str:
    place = point("arm", experiment.salt, unit) * sum(experiment.arms.values())
    for arm in (*experiment.rankers, MIXED):
        place -= experiment.arms.get(arm, 0)
        if place < 0:
            break
    return arm
