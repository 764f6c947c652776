"""An experiment: its definition, its exclusions, and what may change while it runs."""

from interleave.experiment.definition import Experiment, Metric, create, define

__all__ = ["Experiment", "Metric", "create", "define"]
