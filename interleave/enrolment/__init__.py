"""Which units take part, in which arm, and which two rankers meet in a search."""

from interleave.enrolment.assignment import assign

__all__ = ["assign"]
