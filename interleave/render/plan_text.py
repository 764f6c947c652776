"""A plan as plain text."""

import json
import math
import textwrap

from interleave.render.terminal import printable, table
from interleave.results.plan import ModelForecast, Need, Plan
from interleave.wording.figures import roughly


def plan_text(plan: Plan) -> str:
    header = [
        "click model",
        "winner",
        "preference",
        "impressions",
        "days",
        "with an end",
        "over resampled queries",
        "same winner",
    ]
    ab_header = ["A/B test", "on clicks", "impressions", "days", "on satisfaction", "impressions", "days"]
    ab_rows = [[each.model, *_cells(each.ab_clicks), *_cells(each.ab_satisfaction)] for each in plan.forecasts]
    share = plan.rankers[1] if len(plan.rankers) == 2 else "the best ranker against its closest rival"
    design = "" if len(plan.rankers) == 2 else f"{len(plan.rankers)} rankers in duels on a schedule, "
    notes = (
        f"{design}{plan.method} with {plan.credit}, {plan.queries:,} queries, alpha {plan.alpha:g}, "
        f"{plan.per_day:,.0f} impressions a day. Preference is the share of credit for {share}. "
        "Users who stop when satisfied click less on a better page, so an A/B test on clicks can name the worse ranker."
    )
    tables = [table([header, *map(_row, plan.forecasts)], text=(0, 1)), table([ab_header, *ab_rows], text=(0, 1))]
    return "\n\n".join([_paragraph(_headline(plan)), *_end(plan), *tables, _paragraph(notes), _paragraph(plan.caveat)])


def _headline(plan: Plan) -> str:
    first = plan.forecasts[0]
    if plan.impressions is None:
        return f"No verdict can come: under the {first.model} model no click tells these rankers apart."
    tie = "the verdict 'equivalent'" if len(plan.rankers) == 2 else "no single best"
    text = f"Likely winner: {plan.winner}. " if plan.winner else f"No likely winner: expect {tie}. "
    text += (
        f"Under the {first.model} model, {plan.power:.0%} of experiments reach a verdict within "
        f"{_count(plan.impressions)} impressions ({_days(plan.days)} days)."
    )
    if len(plan.forecasts) > 1:
        text += f" Over all click models it takes {_span(plan.over_models)}."
    if not plan.models_agree:
        text += " The click models disagree about the winner."
    if plan.unseen:
        shares = ", ".join(f"{share:.0%} of {ranker}'s slots" for ranker, share in plan.unseen.items())
        text += f" Items that nobody has seen, or too few people, fill {shares}."
    if first.same_winner < 0.9:
        text += f" Only {first.same_winner:.0%} of resampled query sets have this outcome; judge more queries."
    return text


def _end(plan: Plan) -> list[str]:
    if plan.end is None:
        return []
    days = plan.end["impressions"] / plan.per_day
    weeks = 7 * math.ceil(days / 7)
    text = f"A planned end reaches that power in {_days(days)} days. Give the experiment:"
    whole = f'\n  "end": {{"days": {weeks}}}    to cover whole weeks' if weeks <= 366 else ""
    return [f'{text}\n  "end": {json.dumps(plan.end)}    or{whole}'.removesuffix("    or")]


def _row(forecast: ModelForecast) -> list[str]:
    winner, *size = _cells(forecast)
    resampled = [_span(forecast.resampled), f"{forecast.same_winner:.0%}"]
    return [
        forecast.model,
        winner,
        f"{forecast.preference:.1%}",
        *size,
        _count(forecast.with_end.impressions),
        *resampled,
    ]


def _cells(need: Need) -> list[str]:
    return [need.winner or "none", _count(need.impressions), _days(need.days)]


def _count(impressions: int | None) -> str:
    return "never" if impressions is None else roughly(impressions)


def _span(span: tuple[int | None, int | None]) -> str:
    return " to ".join(dict.fromkeys(map(_count, span)))


def _days(days: float | None) -> str:
    return "-" if days is None else "<0.1" if days < 0.1 else f"{days:,.1f}"


def _paragraph(text: str) -> str:
    return textwrap.fill(printable(text), 100)
