"""A comparison as plain text."""

from collections.abc import Sequence

from interleave.metrics.comparison import Comparison
from interleave.metrics.evaluation import QueryCounts
from interleave.metrics.paired import Difference
from interleave.render.terminal import printable, table
from interleave.wording.figures import p_value, round_percent


def comparison_text(result: Comparison) -> str:
    control = next(iter(result.rankers))
    parts = [_values("metric", result.rankers, result), _values(f"against {control}", result.between, result)]
    for first, second in dict.fromkeys((each.first, each.second) for each in result.differences):
        rows = [_difference(each) for each in result.differences if (each.first, each.second) == (first, second)]
        header = [f"{second} - {first}", "difference", f"{round_percent(1 - result.alpha)} interval", "p", "p (Holm)"]
        parts.append(table([header, *rows]))
    parts.append(_lines([pareto.summary for pareto in result.pareto]))
    parts.append(_lines([*(f"{ranker}: {_counts(counts)}" for ranker, counts in result.counts.items()), *result.notes]))
    return "\n\n".join(filter(None, parts))


def per_query_table(result: Comparison) -> str:
    runs = result.per_query.values()
    keys = dict.fromkeys((name, query) for run in runs for name, values in run.items() for query in values)
    rows = [[name, query, *(_number(run.get(name, {}).get(query)) for run in runs)] for name, query in keys]
    return table([["metric", "query", *result.per_query], *rows], text=(0, 1))


def _values(title: str, by_ranker: dict[str, dict[str, float]], result: Comparison) -> str:
    rows = [
        [name, *(_number(values.get(name)) for values in by_ranker.values()), spelled]
        for name, spelled in result.conventions.items()
        if any(name in values for values in by_ranker.values())
    ]
    return table([[title, *by_ranker, "conventions"], *rows], text=(0, len(by_ranker) + 1))


def _difference(each: Difference) -> list[str]:
    interval = "[{:+.4f}, {:+.4f}]".format(*each.interval) if each.interval else "-"
    return [each.metric, f"{each.difference:+.4f}", interval, p_value(each.p_value), p_value(each.adjusted_p_value)]


def _counts(counts: QueryCounts) -> str:
    text = f"{counts.queries:,} {'query' if counts.queries == 1 else 'queries'}"
    if counts.judged:
        text += f", {counts.unjudged:,} unjudged; {counts.missing:,} of {counts.judged:,} judged queries missing"
    return text + "".join(f"; {count:,} left out of {name}" for name, count in counts.left_out.items()) + "."


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"


def _lines(lines: Sequence[str]) -> str:
    return "\n".join(map(printable, lines))
