"""What a report is about, as each of its tasks is told."""

import math

import msgspec
import pyarrow as pa
from msgspec import Struct

from interleave.analysis.database import Database
from interleave.analysis.question import BUILT_IN, Question
from interleave.analysis.steps.planned_span import Span, is_clicks
from interleave.analysis.summary import Summary, Times
from interleave.analysis.verdict.judging import look_of
from interleave.experiment.definition import DAY, Experiment
from interleave.stats.fading import STAGES
from interleave.stats.sequential import LookKind


class Job(Struct, frozen=True, kw_only=True):
    """Its pages were served in `hours`, from `start` to `end`. `context_keys` are those that the log has.

    Without `excluding`, the experiment's exclusions count after all. `awaited` is a last span of pages whose events
    have not come.
    """

    experiment: Experiment
    question: Question
    span: Span
    as_of: float
    excluding: bool = True
    context_keys: frozenset[str] = frozenset()
    judged: tuple[str, ...] = ()
    awaited: tuple[float, float] | None = None
    hours: Summary = msgspec.field(default_factory=Summary)
    start: float = 0.0
    end: float = 0.0

    def set_up(self, db: Database) -> None:
        """Make the views `selected_pages` and `selected_credits`."""
        if db.subject is self:
            return
        db.subject, question = self, self.question
        db.shape |= {
            "filters": question.filters.keys(),
            "conditions": len(question.where),
            "excluding": self.excluding,
            "judged": bool(self.judged),
            "by": [key if key in self.built_in_keys else "context" for key in question.by],
        }
        db.parameters |= question.filters | {
            "exclude_units": list(question.exclude_units),
            "settled_until": [*self.settled_until, math.inf],  # the last is for clicks beside the metrics
            "checks_close": self.span.closes(self.experiment.metrics[0]),
            # Weeks are counted from the day of the first impression, so that all but the last are whole.
            "first_day": int(self.start // DAY),
            "stages": list(STAGES),
        }
        for number, (key, value) in enumerate(question.where.items()):
            db.parameters |= {f"key_{number}": _pointer(key), f"value_{number}": value}
        db.parameters |= {f"by_{number}": _pointer(key) for number, key in enumerate(question.by)}
        db.connection.register("judged", pa.table({"query": pa.array(self.judged, pa.string())}))
        db.run("selected")

    @property
    def built_in_keys(self) -> list[str]:
        """Of the keys in `by`. A context key of the same name comes first."""
        return [key for key in self.question.by if key in BUILT_IN and key not in self.context_keys]

    @property
    def is_over(self) -> bool:
        """Whether all the planned traffic has been served."""
        return self.span.reached and self.as_of >= self.span.cutoff

    def look(self, metric: int | None = None) -> LookKind:
        """That of a metric's own result. All other readings, and a filtered report, only ever take early ones."""
        whole = metric is not None and not self.question.filters and self.is_over and not self.awaited
        closes = self.span.closes(self.experiment.metrics[metric or 0])
        return look_of(self.experiment, final=whole and self.as_of >= closes)

    @property
    def settled_hours(self) -> list[Times]:
        """Those whose pages the verdict is about, in order."""
        until = min(self.end, self.settled_until[0])
        hours = (each for each in self.hours.by_hour("pages").values() if self.start <= each.first <= until)
        return [Times(each.count, each.first, min(each.last, until)) for each in hours]

    @property
    def asked_metric(self) -> int:
        """The index of the metric that segments and queries count."""
        events = [metric.event for metric in self.experiment.metrics]
        return events.index(self.question.metric or events[0])

    @property
    def settled_until(self) -> list[float]:
        """For each metric, the time of the latest impression that counts."""
        return [math.inf if is_clicks(each) else self.as_of - each.seconds for each in self.experiment.metrics]


def _pointer(key: str) -> str:
    """To a key of the context, as RFC 6901 spells it."""
    return "/" + key.replace("~", "~0").replace("/", "~1")
