"""A team-labelled log in DuckDB: from rows in any order to pages, and from those to the records of an experiment."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from interleave.analysis.database import Database
from interleave.analysis.labelled.balance import Balance, scaled
from interleave.analysis.question import Question
from interleave.base import limits
from interleave.readers.labelled import LabelledLog
from interleave.records.arrow_tables import conform
from interleave.records.record_types import FORMAT

_DATES_AS_NUMBERS = ((40_000, 55_000), (20_100_101, 20_501_231))  # a spreadsheet's days, and YYYYMMDD
_AT_ONCE = 50_000  # records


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


class Pages:
    """Of a log that is loaded. Call `pair` before `balances` or `records`."""

    def __init__(self, db: Database, log: LabelledLog) -> None:
        self._db, self.log, self._keys = db, log, list(log.context.values())
        self.credited = log.filled >= {"credit", "ranker_a", "ranker_b"}  # an export says what each click earned
        valued = "value" in log.filled and not self.credited
        db.shape |= {"keys": range(len(self._keys)), "filled": log.filled, "credited": self.credited, "valued": valued}
        db.parameters["letters"] = "".join(log.teams)
        conflict, untimed, [(self.count, start, end)], [[self.cap]], rates, labels = db.results("labelled/pages")
        for [places] in conflict:
            cause = f"one position of an impression has two items or teams (lines {log.lines_at(places)})"
            raise log.error_at(places[-1], f"{cause}; give each page an id of its own")
        for [place] in untimed:
            raise log.error_at(place, "the time is missing")
        if any(low <= start and end <= high for low, high in _DATES_AS_NUMBERS):
            raise log.error(None, f"the time {start:.10g} looks like a date as a number; write 2026-03-01T12:00Z")
        by_position = dict(rates)
        if max(by_position) > limits.RANKING_LENGTH:
            raise log.error(None, f"its positions run from 0 to {limits.RANKING_LENGTH:,}, which is one too many")
        db.parameters["click_rates"] = [by_position.get(at, 0.0) for at in range(1, max(by_position) + 1)]
        self.clicks_only = min(by_position.values()) == 1
        self.with_label = Counter({log.teams[letter]: pages for letter, pages, _ in labels})
        self.meeting = Counter({log.teams[letter]: pages for letter, _, pages in labels})

    def pair(self, rankers: Sequence[str], rounds: int | None) -> None:
        """Find each page's two rankers, and take the teams off its tail and so many `rounds`, unless that is None."""
        digits = "".join(str(rankers.index(name)) if name in rankers else "?" for name in self.log.teams.values())
        multileave, [[self.challengers_meet]] = self._db.results(
            "labelled/duels", {"rounds": rounds}, digits=digits, rankers=len(rankers)
        )
        for [place] in multileave:
            raise self.log.error_at(
                place,
                f"this page has more than two of the teams {', '.join(rankers)}. If one means no team, name it with "
                "--no-team. A multileave cannot be judged without its rankings, since similar rankers crowd each "
                "other out",
            )

    def balances(self, question: Question, rankers: Sequence[str]) -> list[Balance]:
        shape = {"filters": list(question.filters), "selected_keys": list(map(self._keys.index, question.where))}
        values = {f"value_{self._keys.index(key)}": value for key, value in question.where.items()}
        [pairs] = self._db.results("labelled/balance", shape, **question.filters, **values)
        return [
            Balance((a, b), (rankers[a], rankers[b]), {position: sides for position, *sides in votes}, scaled(blind))
            for a, b, votes, blind in pairs
        ]

    def records(self) -> Iterator[tuple[str, pa.Table]]:
        connection = self._db.run("labelled/records", keys=self._keys)
        for kind in ("impressions", "events"):
            for batch in connection.sql(f"SELECT {FORMAT} AS v, * FROM logged_{kind}").to_arrow_reader(_AT_ONCE):
                yield kind, conform(kind, pa.table(batch))
