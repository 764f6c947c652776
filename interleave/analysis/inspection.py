"""One impression laid open: the rankings, the page, its events and the credit that they earned."""

from msgspec import Struct

from interleave.analysis.engine import Analysis
from interleave.analysis.parquet_files import read_records
from interleave.analysis.steps.lists import impressions_at
from interleave.analysis.steps.setup import meetings
from interleave.crediting import RULES, Duel
from interleave.crediting.duel import Circumstances
from interleave.experiment.definition import MIXED, Experiment
from interleave.mixing import PINNED
from interleave.records.record_types import Impression


class ShownSlot(Struct, frozen=True, kw_only=True):
    """`events` gives each metric's scale here. `credit` is what the first metric's event here would earn alone."""

    position: int
    item: str
    team: str | None
    rival: str
    pinned: bool
    events: dict[str, float]
    credit: dict[str, float]


class Inspection(Struct, frozen=True, kw_only=True):
    """Credits are keyed by "A vs B", and positive credit favours B. `shown_by` is the ranker that a coin picked."""

    id: str
    unit: str
    time: float
    query: str
    arm: str
    shown_by: str | None = None
    context: dict[str, str]
    rankings: dict[str, list[str] | None]
    slots: list[ShownSlot]
    credit: dict[str, float]


def inspect(analysis: Analysis, id: str) -> Inspection | None:
    """None if the log has no impression with this id."""
    experiment, db = analysis.experiment, analysis.db
    read_records(db, "impressions", "impressions", analysis.credited.log.of("impressions"))
    [(place,)] = db.run("find", id=id).fetchall()
    if place is None:
        return None
    page, earning = impressions_at(analysis.credited, [place])[place], db.run("inspected", place=place).fetchall()
    mix, rule = page.mix(experiment), RULES[experiment.credit]
    deciding, values, times = ({row[1]: row[at] for row in earning if row[0] == 0} for at in (2, 3, 4))
    given = Circumstances(page.context, values, times, page.time)
    pairs = meetings(experiment) if page.arm == MIXED else []

    def credit(clicks: dict[int, float]) -> dict[str, float]:
        sign = experiment.metrics[0].sign  # adding 0 turns -0.0 into 0.0
        names = mix.rankers
        return {f"{names[a]} vs {names[b]}": sign * rule(Duel(mix, a, b), clicks, given) + 0 for a, b in pairs}

    events: dict[int, dict[str, float]] = {}
    for metric, slot, scale, *_ in earning:
        events.setdefault(slot, {})[experiment.metrics[metric].event] = scale
    slot_credits = {at: credit({at: scale}) for at, scale in deciding.items()}
    return laid_open(experiment, page, events, slot_credits, credit(deciding))


def laid_open(
    experiment: Experiment,
    page: Impression,
    events: dict[int, dict[str, float]],
    slot_credits: dict[int, dict[str, float]],
    credit: dict[str, float],
) -> Inspection:
    """`events` and `slot_credits` are by position."""
    mix = page.mix(experiment)
    slots = [
        ShownSlot(
            position=at,
            item=item,
            team=team,
            rival=rival,
            pinned=mix.draft.teams[at - 1] == PINNED,
            events=events.get(at, {}),
            credit=slot_credits.get(at, {}),
        )
        for at, (item, team, rival) in enumerate(zip(mix.items, mix.teams, mix.rivals), mix.offset + 1)
    ]
    return Inspection(
        id=page.id,
        unit=page.unit,
        time=page.time,
        query=page.query,
        arm=page.arm,
        shown_by=None if page.shown_by is None or None in page.rankings else mix.rankers[page.shown_by],
        context=page.context,
        rankings=dict(zip(mix.rankers, mix.rankings)),
        slots=slots,
        credit=credit,
    )
