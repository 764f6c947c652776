"""The check in columns against the service's check of one record."""

import msgspec
import pyarrow as pa
import pytest

from interleave.records.arrow_tables import SCHEMAS, from_records
from interleave.records.record_types import FORMAT, KINDS, PREVIEW, Alias, Drops, Impression
from interleave.records.table_checks import all_valid
from tests.traffic import START, event, experiment, impression

TEXTS = [
    None,
    "",
    "a",
    "click",
    "mixed",
    "b",
    "c",
    "é" * 100,
    "é" * 101,
    "é" * 256,
    "é" * 257,
    "é" * 2_000,
    "é" * 2_001,
]
TEAMS = ["0p1", "-p-", "2p1", "3p1", "0x1", "0é1", "01", "0p10", "0p0", "1p1"]
NUMBERS = [None, -1, 0, 1, 2, 3, 1_000, 1_001]
FLOATS = [*NUMBERS, 1e10, 1.1e10, 1e15, 1.1e15, -1e15, -1.1e15, float("nan"), float("inf")]
MANY = [str(n) for n in range(1_001)]
LISTS = {
    "rankings": [
        *(
            [*[list("abc")] * others, last]
            for others in range(4)
            for last in [None, [], ["x"], list("xyx"), list("cba")]
        ),
        *([*[list("abc")] * others, last] for others in (1, 2) for last in [MANY, MANY[1:], [""], [None], ["é" * 257]]),
    ],
    "page": [[], [0, 1], [0, None, 1], *([0, 1, last] for last in range(-1, 12))],
    "pinned": [[], ["p", "p"], [""], [None], MANY],
    "context": [
        {"": "a"},
        {"k": ""},
        {"k": None},
        {"k" * 101: "a"},
        {"k": "v" * 257},
        *(dict.fromkeys(MANY[:n], "") for n in (20, 21)),
    ],
}


def values_for(field):
    if pa.types.is_string(field.type):
        return TEXTS + TEAMS
    if pa.types.is_integer(field.type):
        return NUMBERS + [10**12, 10**12 + 1] * (field.type == pa.int64())
    return FLOATS if pa.types.is_floating(field.type) else [None, *LISTS[field.name.replace("rivals", "page")]]


def service_takes(kind, row, exp):
    try:
        record = msgspec.convert(row, KINDS[kind])
        if isinstance(record, Impression):
            record.check(exp)
    except ValueError:
        return False
    return True


@pytest.mark.parametrize(
    "kind_of_experiment",
    [{"design": "duels"}, {"design": "multileave"}, {"design": "challengers"}, {"method": "counterfactual"}],
    ids=str,
)
def test_each_field_is_judged_as_the_service_judges_it(kind_of_experiment):
    exp = experiment(rankers=list("abc"), arms={"mixed": 1e6, "b": 1}, **kind_of_experiment)
    page = impression(exp, "u", ["abc", "cde", "efa"], length=3, pinned={2: "z"}, context={"k": "v"})[0]
    pages = [msgspec.structs.replace(page, baseline=n * exp.dueling, challenger=2) for n in (0, 1)]
    pages.append(msgspec.structs.replace(page, id=f"{PREVIEW}1"))
    events = [event(page, "a"), event(None, "a", START, unit="u"), event(None, None, START, unit="u", type="fee")]
    sound = {
        "impressions": pages,
        "events": events,
        "aliases": [Alias(FORMAT, "g", "a", 1)],
        "drops": [Drops(FORMAT, "d", 1)],
    }
    outcomes = []
    for kind, records in sound.items():
        for row in from_records(kind, records).to_pylist(maps_as_pydicts="strict"):
            for field in list(SCHEMAS[kind])[1:]:
                for value in values_for(field):
                    changed = row | {field.name: value}
                    table = pa.Table.from_pylist([row, changed, row], SCHEMAS[kind])
                    outcomes.append(service_takes(kind, changed, exp))
                    assert all_valid(kind, table, exp) == outcomes[-1], (field.name, value)
    assert 0.3 < sum(outcomes) / len(outcomes) < 0.7
