"""Reports that show most of what a report can."""

from interleave.analysis import analyze
from interleave.records.record_types import Event
from tests.dashboard.scenes import winning
from tests.traffic import event, experiment


def unsettled_report(**fields):
    """A win on clicks without positions, and purchases that have not settled."""
    exp = experiment(
        metrics=[{"event": "click"}, {"event": "purchase", "window": "6h"}], trust_positions=True, **fields
    )
    records = winning(exp, 900)
    pages = {each.id: each for each in records if not isinstance(each, Event)}
    clicks = [(pages[each.impression], each.item) for each in records if isinstance(each, Event)]
    events = [event(page, item, position=None) for page, item in clicks]
    events += [event(None, item, page.time + 30, type="purchase", unit=page.unit) for page, item in clicks[::3]]
    events.append(event(*clicks[0], type="hover"))
    return analyze(exp, [*pages.values(), *events], judgments={"q1": {"f": 1}}, by="device")
