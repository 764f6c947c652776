"""Telling the host of a problem once, however many requests meet it."""

import logging
from collections.abc import Hashable
from traceback import walk_tb

from interleave.base.errors import InputError
from interleave.records.refusals import cause_of

log = logging.getLogger("interleave")

MOST_REMEMBERED = 1_000


class Problems:
    def __init__(self) -> None:
        self._told: set[Hashable] = set()

    def is_new(self, problem: Hashable) -> bool:
        if problem in self._told or len(self._told) >= MOST_REMEMBERED:
            return False
        self._told.add(problem)
        return True

    def warn(self, problem: Hashable, message: str) -> None:
        if self.is_new(problem):
            log.warning("%s", message)

    def error(self, what: str, error: BaseException) -> None:
        """Errors from one line of code and about one field are one problem, whatever values their messages quote."""
        origin = [(frame.f_code, line) for frame, line in walk_tb(error.__traceback__)][-1:]
        field = cause_of(error) if isinstance(error, InputError) else None
        if self.is_new((what, type(error).__name__, field, *origin)):
            log.error("%s: %s (repeats are not logged)", what, error, exc_info=error)
