"""What the SQL is told of an experiment."""

from itertools import combinations

import pyarrow as pa

from interleave.analysis.database import Database
from interleave.analysis.steps.planned_span import is_clicks
from interleave.analysis.steps.readings import needs_engagement, readings_of, rules_of
from interleave.analysis.verdict.doubts import MANY_PAGES
from interleave.base.ids import PLACEHOLDERS
from interleave.crediting import Rule
from interleave.crediting.summed_rules import summed_rule
from interleave.experiment.definition import Experiment, Metric
from interleave.mixing import METHODS
from interleave.stats import MOST_IMPRESSIONS
from interleave.stats.fading import LAST_OF_STAGES
from interleave.stats.shares import EXPOSURE_POSITIONS


def set_up(db: Database, experiment: Experiment, other_rule: str | None = None) -> None:
    rules, measures = rules_of(experiment, other_rule), experiment.metrics + experiment.guardrails
    types, readings = [type for each in measures for type in each.types], readings_of(experiment, other_rule)
    db.shape |= {
        "planned_end": bool(experiment.end),
        "shared_types": len(set(types)) < len(types),
        "weighted": any(len(each.types) > 1 for each in measures),
        "multileaved": experiment.multileaved,
        "whole_pages": METHODS[experiment.method].whole_pages,
        "meetings": len(meetings(experiment)),
        "metrics": len(experiment.metrics),
        "measures": len(measures),
        "capped": bool(experiment.metrics[0].cap),
        "highest": any(each.combine == "max" for each in experiment.metrics),
        "transformed": any(each.transform for each in experiment.metrics),
        "engagement": needs_engagement(experiment),
        "readings": readings,
        "bases": [each for each in readings if each.name == each.base],
        "by_page": [name for name, rule in rules.items() if not _is_summed(rule)],
        "by_sign": [name for name, rule in rules.items() if _is_summed(rule) and not rule.of_slot],
        "exclusions": ["unit" if each.unit else "span" for each in experiment.exclusions],
    }
    db.parameters |= {
        "pairs": [16 * a + b for a, b in experiment.pairs],
        "metrics": len(experiment.metrics),
        "types": [each.event for each in measures],
        "event_types": [type.strip().lower() for type in types],
        "deciding_types": [type.strip().lower() for type in measures[0].types],
        "windows": [each.seconds for each in measures],
        "caps": [each.cap for each in measures],
        "trust_positions": experiment.trust_positions,
        "placeholders": sorted(PLACEHOLDERS),
        "exposure_positions": EXPOSURE_POSITIONS,
        "most_impressions": MOST_IMPRESSIONS,
        "many_pages": MANY_PAGES,
    }
    for number, each in enumerate(experiment.exclusions, 1):
        db.parameters |= {f"excluded_{number}": each.unit, f"since_{number}": each.since, f"until_{number}": each.until}
    scaled = [*experiment.metrics, Metric()]  # the last is for `engagement`
    scales = {
        "metric": pa.array(range(len(scaled)), pa.int8()),
        "cap": pa.array([each.cap for each in scaled], pa.float64()),
        "highest": [each.combine == "max" for each in scaled],
        "power": [0.5 if each.transform else 1.0 for each in scaled],
        "sign": [each.sign for each in scaled],
    }
    db.connection.register("scales", pa.table(scales))
    db.run("macros", {"last_of_stages": LAST_OF_STAGES})


def rankings_each(experiment: Experiment) -> int:
    return len(experiment.rankers) if experiment.multileaved else 2


def meetings(experiment: Experiment) -> list[tuple[int, int]]:
    """The pairs on one page, by the indexes of their rankings in its impression."""
    return list(combinations(range(rankings_each(experiment)), 2))


def beyond_clicks(experiment: Experiment) -> list[Metric]:
    """An event by unit can only follow a click, so without these the site's events and aliases mean nothing."""
    return [each for each in experiment.metrics + experiment.guardrails if not is_clicks(each)]


def _is_summed(rule: Rule) -> bool:
    return summed_rule(rule) is not None
