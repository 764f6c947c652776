"""Where the SQL asks Python: for a rule's credit, and for the slots of a multileave."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from interleave.analysis.database import Database
from interleave.analysis.steps.setup import meetings
from interleave.base.collector import collector_paused
from interleave.crediting import Duel, Rule, Slot
from interleave.crediting.duel import Circumstances
from interleave.crediting.summed_rules import summed_rule
from interleave.experiment.definition import Experiment
from interleave.records.arrow_tables import to_records
from interleave.records.record_types import Impression

_ROWS_AT_ONCE = 2_048
_SLOT = pa.schema(
    {"meeting": "int8", "team": "int8", "contested": "bool"}
    | dict.fromkeys(("rank_a", "rank_b", "rival_a", "rival_b"), "int16")
    | {"lone": "int8"}
)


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
    readings = [each for each in db.shape["bases"] if each.rule in db.shape["by_page"]]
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

    tables = [schema.empty_table()]
    for batch in db.rows("page_scales").to_arrow_reader(_ROWS_AT_ONCE):
        tables.append(
            _table([row for page in batch.to_pylist(maps_as_pydicts="strict") for row in answers(page)], schema)
        )
    return pa.concat_tables(tables)


@collector_paused()
def multileaved_slots(finds: pa.Table, pages: pa.Table, experiment: Experiment) -> pa.Table:
    """Each find in these pages once for each pair, with its slot. A pair's rival comes from drafting the page again."""
    tables, pairs = [_SLOT.empty_table()], meetings(experiment)
    for batch in finds.to_batches(_ROWS_AT_ONCE):
        rows: list[tuple[Any, ...]] = []
        for page, at in zip(to_records("impressions", pages.take(batch["row"])), batch["slot"].to_pylist()):
            mix = page.mix(experiment)
            for number, pair in enumerate(pairs):
                slot = (duel := Duel(mix, *pair)).slot(at) if at else Slot(0, 0, False, (None, None), (None, None))
                lone = duel.lone_filler(at) if at else 0
                rows.append((number, slot.team, slot.contested, *slot.ranks, *slot.rival_ranks, lone))
        tables.append(_table(rows, _SLOT))
    each = finds.take(np.arange(len(finds)).repeat(len(pairs)))
    return pa.table(each.columns + pa.concat_tables(tables).columns, each.column_names + _SLOT.names)


def _table(rows: Sequence[Sequence[Any]], schema: pa.Schema) -> pa.Table:
    return pa.table(list(map(list, zip(*rows))), schema=schema) if rows else schema.empty_table()
