"""Where the SQL asks Python: for a rule's credit, and for the slots of a multileave."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from interleave.analysis.database import Database
from interleave.analysis.steps.setup import meetings
from interleave.crediting import Duel, Rule, Slot
from interleave.crediting.arrays import summed_rule
from interleave.crediting.duel import Circumstances
from interleave.experiment import Experiment
from interleave.records import Impression

_ROWS_AT_ONCE = 2_048


def impression_of(row: Mapping[str, Any]) -> Impression:
    return Impression(**{name: row[name] for name in Impression.__struct_fields__})


def slot_answers(kinds: pa.Table, rules: Mapping[str, Rule]) -> pa.Table:
    """The kinds of slots, with the credit of each rule that adds up over slots."""
    rows = zip(*(column.to_pylist() for column in kinds.columns))
    slots = [Slot(at, team, contested, (a, b), (x, y)) for at, team, contested, a, b, x, y in rows]
    for name, rule in rules.items():
        if summed := summed_rule(rule):
            kinds = kinds.append_column(f"by_{name}", pa.array(map(summed.slot_credit, slots), pa.float64()))
    return kinds


def page_answers(db: Database, experiment: Experiment, rules: Mapping[str, Rule]) -> pa.Table:
    """The credit of each page with events, under each reading whose rule needs the whole page."""
    readings = [each for each in db.shape["readings"] if each.rule in db.shape["by_page"]]
    keys = [("page", pa.int64()), ("metric", pa.int8()), ("meeting", pa.int8())]
    schema = pa.schema([*keys, *((each.name, pa.float64()) for each in readings)])

    def answers(row: dict[str, Any]) -> Iterator[list[Any]]:
        page, slots = impression_of(row), row["slots"]
        values, times = ({at: each for at, each in zip(slots, row[name]) if each} for name in ("nets", "times"))
        mix, given = page.mix(experiment), Circumstances(page.context, values, times, page.time)
        for number, pair in enumerate(meetings(experiment)):
            duel, known = Duel(mix, *pair), dict[Any, float | None]()
            asked = [(each.rule, *scales) for each, scales in zip(readings, row["scales"])]
            for rule, *scales in set(asked):  # most readings of a page are the same
                clicks = {at: scale for at, scale in zip(slots, scales) if at and scale}
                counts = any(scale is not None for scale in scales)
                known[rule, *scales] = rules[rule](duel, clicks, given) if counts else None
            yield [row["place"], row["metric"], number, *map(known.get, asked)]

    return _for_each_page(db, "page_scales", answers, schema)


def multileaved_slots(db: Database, experiment: Experiment) -> pa.Table:
    """The rows of the table `slots` for `new_slots`. A pair's rival comes from drafting the page again."""

    def slots(row: dict[str, Any]) -> Iterator[list[Any]]:
        mix = impression_of(row).mix(experiment)
        for number, pair in enumerate(meetings(experiment)):
            duel = Duel(mix, *pair)
            for at in row["slots"]:
                slot, lone = duel.slot(at), duel.lone_filler(at)
                yield [row["place"], at, number, slot.team, slot.contested, *slot.ranks, *slot.rival_ranks, lone]

    schema = db.connection.table("slots").limit(0).to_arrow_table().schema
    return _for_each_page(db, "page_slots", slots, schema)


def _for_each_page(
    db: Database, query: str, rows_of: Callable[[dict[str, Any]], Iterator[list[Any]]], schema: pa.Schema
) -> pa.Table:
    tables = [schema.empty_table()]
    for batch in db.rows(query).to_arrow_reader(_ROWS_AT_ONCE):
        if rows := [row for page in batch.to_pylist(maps_as_pydicts="strict") for row in rows_of(page)]:
            tables.append(pa.table(list(map(list, zip(*rows))), schema=schema))
    return pa.concat_tables(tables)
