"""A forecast of lift as plain text."""

from interleave.stats.forecast import Agreement, Forecast
from interleave.wording.figures import round_percent


def agreement_text(agreement: Agreement) -> str:
    low, high = agreement.interval
    return f"{agreement.agreed} of {agreement.pairs} ({low:.0%} to {high:.0%})"


def forecast_text(forecast: Forecast) -> str:
    lines = [
        f"Same direction: {agreement_text(forecast.agreement)}",
        f"Where the A/B test was significant: {agreement_text(forecast.significant)}",
    ]
    if lift := forecast.lift:
        low, high = lift.interval
        lines.append(f"Forecast lift: {lift.estimate:+.3g} ({low:+.3g} to {high:+.3g})")
        lines.append(f"Chance of a lift above 0: {min(max(lift.chance_positive, 0.01), 0.99):.0%}")
        if lift.extrapolated:
            lines.append("No past preference lay this far from a tie, so the interval may be too narrow.")
    return "\n".join([*lines, f"Intervals are at {round_percent(1 - forecast.alpha)}. {forecast.caveat}"])
