"""Health checks, doubts and the verdict."""

from interleave.analysis.verdict import accounting, fading, fewer, transforms  # noqa: F401 - these register checks
