"""A team-labelled log in DuckDB: from rows in any order to pages, and from those to the records of an experiment."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from interleave.analysis.database import Database
from interleave.analysis.labelled.balance import Balance, scaled
from interleave.analysis.question import Question
from interleave.base import limits
from interleave.log.columns import conform
from interleave.readers.labelled import LabelledLog
from interleave.records import FORMAT

VALUE = "value"
_DATES_AS_NUMBERS = ((40_000, 55_000), (20_100_101, 20_501_231))  # a spreadsheet's days, and YYYYMMDD
_AT_ONCE = 50_000  # pages


def load(db: Database, log: LabelledLog) -> None:
    """Read the whole log into the view `rows`."""
    # A context key is the user's text, so its column goes by number.
    numbered = {role: f"context_{number}" for number, role in enumerate(log.context)}
    files: list[str] = []
    for block in log.blocks():
        files.append(str(db.folder / f"rows-{len(files)}.parquet"))
        table = pa.table({numbered.get(role, role): column for role, column in block.items()})
        pq.write_table(table, files[-1], compression="none", use_dictionary=False, write_statistics=["position"])
    db.connection.read_parquet(files, union_by_name=True).create_view("rows")
    db.shape["keys"] = range(len(log.context))


class Pages:
    """Of a log that is loaded. Call `pair` and `trim` before `balances` or `records`."""

    def __init__(self, db: Database, log: LabelledLog) -> None:
        self._db, self.log = db, log
        [(first, last)] = db.connection.execute("SELECT min(position), max(position) FROM rows").fetchall()
        if last - first == limits.RANKING_LENGTH:
            raise log.error(None, f"its positions run from 0 to {limits.RANKING_LENGTH:,}, which is one too many")

        self.credited = log.filled >= {"credit", "ranker_a", "ranker_b"}  # an export says what each click earned
        self._valued = "value" in log.filled and not self.credited
        db.shape |= {"filled": log.filled, "credited": self.credited, "valued": self._valued}
        conflict, untimed, [(self.count, start, end)], rates, labels = db.results("labelled/pages", shift=first == 0)
        for [places] in conflict:
            cause = f"one position of an impression has two items or teams (lines {log.lines_at(places)})"
            raise log.error_at(places[-1], f"{cause}; give each page an id of its own")
        for [place] in untimed:
            raise log.error_at(place, "the time is missing")
        if any(low <= start and end <= high for low, high in _DATES_AS_NUMBERS):
            raise log.error(None, f"the time {start:.10g} looks like a date as a number; write 2026-03-01T12:00Z")

        by_position = dict(rates)
        db.parameters["click_rates"] = [by_position.get(at, 0.0) for at in range(1, max(by_position) + 1)]
        self.clicks_only = min(by_position.values()) == 1
        self.with_label = Counter({log.teams[number]: pages for number, pages, _ in labels})
        self.meeting = Counter({log.teams[number]: pages for number, _, pages in labels})

    def pair(self, rankers: Sequence[str]) -> bool:
        """Find each page's two rankers. Returns whether any two meet of which neither is the control."""
        multileave, [[challengers_meet]] = self._db.results(
            "labelled/duels",
            letters="".join(chr(ord("A") + number) for number in range(len(self.log.teams))),
            digits="".join(str(rankers.index(name)) if name in rankers else "?" for name in self.log.teams),
            rankers=len(rankers),
        )
        for [place] in multileave:
            raise self.log.error_at(
                place,
                f"this page has more than two of the teams {', '.join(rankers)}. If one means no team, name it with "
                "--no-team. A multileave cannot be judged without its rankings, since similar rankers crowd each "
                "other out",
            )
        return bool(challengers_meet)

    def trim(self, rounds: int | None) -> None:
        self._db.run("labelled/trimmed", {"rounds": rounds})

    def balances(self, question: Question, rankers: Sequence[str]) -> list[Balance]:
        keys = list(self.log.context.values())
        shape = {"filters": list(question.filters), "asked_keys": list(map(keys.index, question.where))}
        values = {f"value_{keys.index(key)}": value for key, value in question.where.items()}
        [pairs] = self._db.results("labelled/balance", shape, **question.filters, **values)
        return [
            Balance((a, b), (rankers[a], rankers[b]), {position: sides for position, *sides in votes}, scaled(blind))
            for a, b, votes, blind in pairs
        ]

    def usual_cap(self) -> float | None:
        """None if no slot has a value."""
        return self._db.results("labelled/cap")[0][0][0] if self._valued else None

    def records(self) -> Iterator[tuple[str, pa.Table]]:
        connection = self._db.run("labelled/records", keys=list(self.log.context.values()))
        for batch in connection.view("records").to_arrow_reader(_AT_ONCE):
            impressions = pa.table(batch).drop_columns("events")
            events = pa.Table.from_struct_array(pc.list_flatten(batch["events"]))
            for kind, table in (("impressions", impressions), ("events", events)):
                yield kind, conform(kind, table.append_column("v", pa.repeat(FORMAT, len(table))))
