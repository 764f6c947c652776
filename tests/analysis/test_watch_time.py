"""Values that arrive as heartbeats, or as a final total."""

import pytest

from interleave import InputError
from interleave.analysis.engine import analysis_of
from interleave.analysis.inspection import inspect
from interleave.analysis.local import local_log, tables_of
from tests.traffic import START, event, experiment, impression


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("combine", "values", "seconds"),
    [
        ("sum", [10, 10, 10, 4], 34),
        ("sum", [60, 60], 100),
        ("max", [10, 20, 30, 34], 34),
        ("max", [34], 34),
        ("max", [30, 34, 34, 10, 0], 34),
        ("max", [60, 120, 7_200], 100),
        ("max", [10, 40, -15], 25),
    ],
)
def test_a_slot_is_worth_its_seconds_up_to_the_cap(combine, values, seconds, named):
    exp = experiment(metrics=[{"event": "watch", "cap": 100, "combine": combine}, {"event": "tip", "cap": 100}])
    page, _ = impression(exp, "u", ["ab", "ba"])
    records = [page, event(page, "a"), event(page, "b")]
    for item, type, sent in [("a", "watch", values), ("b", "watch", [5]), ("b", "tip", [1, 2])]:
        for n, value in enumerate(sent):
            records += [event(page if named else None, item, START + 10 + n, type=type, unit="u", value=value)] * 2
    with local_log(tables_of(exp, records)) as files, analysis_of(exp, files) as analysis:
        slots = {slot.item: slot.events for slot in inspect(analysis, page.id).slots}
    assert slots == {"a": {"watch": seconds / 100}, "b": {"watch": 0.05, "tip": 0.03}}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"metrics": [{"event": "watch", "combine": "max"}]}, "needs a cap"),
        ({"metrics": [{"event": "hide", "better": "less"}]}, "better"),
        ({"guardrails": [{"event": "watch", "combine": "max", "cap": 9}], "arms": {"mixed": 1, "old": 1}}, "guardrail"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(fields, cause):
    with pytest.raises(InputError, match=cause):
        experiment(**fields)
