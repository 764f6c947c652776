"""Health checks, doubts and the verdict."""

from interleave.analysis.verdict import accounting, fading_check, fewer, transforms  # noqa: F401 - they register
