"""What a page or a saved file is about, in words: its pair, side, metric and filters."""

from interleave.results.report import MetricResult, Report
from interleave.results.side import View, from_one_side, headline_side
from interleave.wording.figures import counted, percent
from interleave.wording.left_out import filters_text


def leading_metric(report: Report) -> MetricResult:
    """A narrowed page leads with the metric of the row that opened it."""
    chosen = (each for each in report.metrics if report.filtered and each.event == report.segment_metric)
    return next(chosen, report.metrics[0])


def answer(report: Report, view: View) -> str:
    """The heading of a page whose figure is not that of the report's summary. For any other it is empty."""
    shown = from_one_side(report, view.side)
    (other, favoured), metric = shown.between, leading_metric(shown)
    usual = shown.between == headline_side(report).between and metric is shown.metrics[0]
    of_a_pair = view.side and len(report.rankers) > 2
    if report.verdict == "invalid" or not report.counts.impressions or (usual and not of_a_pair):
        return ""
    low, high = map(percent, metric.interval)
    share = f"{percent(metric.preference)} of" if metric.units else "no"
    credit = "credit" if len(report.metrics) == 1 else f"{metric.event} credit"
    found = f"{favoured} has {share} {credit} against {other}" + f", between {low} and {high}" * bool(metric.units)
    return "Exploratory. " * bool(report.filtered) + f"{found}."


def scope(report: Report) -> str:
    """The impressions that count."""
    filters = f"impressions {filters_text(report.filtered)}" if report.filtered else "all impressions"
    return filters + f", less {counted(len(report.exclusions), 'exclusion')}" * bool(report.exclusions)


def question_text(report: Report, view: View) -> str:
    other, favoured = headline_side(report, view.side).between
    searched = f" It lists only the segments whose label holds {view.search!r}." * bool(view.search)
    metric = leading_metric(report).event
    return f"This report gives the share for {favoured} against {other}, by {metric}, on {scope(report)}.{searched}"
