"""What this worker remembers of browsers' clicks, so that they cannot fill the log with repeats or with refusals.

A click often ends its page before the answer comes, so the next page sends it again. Reports count it once either way;
this keeps most such repeats out of the log too.
"""

from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterable
from hashlib import blake2b

import msgspec

MOST_CLICKS = 20_000


def fingerprint(*content: object) -> str:
    return blake2b(msgspec.msgpack.encode(content), digest_size=12).hexdigest()


class RecentClicks:
    def __init__(self) -> None:
        self._stored: OrderedDict[str, None] = OrderedDict()

    def __contains__(self, fingerprint: str) -> bool:
        return fingerprint in self._stored

    def add(self, fingerprints: Iterable[str]) -> None:
        self._stored.update(dict.fromkeys(fingerprints))
        while len(self._stored) > MOST_CLICKS:
            self._stored.popitem(last=False)


class RefusedClicks:
    """Holds a count back until it adds 1% to what is logged, so that a billion refusals make under 2,000 records."""

    def __init__(self) -> None:
        self._logged: Counter[Hashable] = Counter()
        self._held: Counter[Hashable] = Counter()

    def due(self, group: Hashable, count: int) -> int:
        """How many to log now."""
        self._held[group] += count
        if self._held[group] * 100 < self._logged[group]:
            return 0
        self._logged[group] += self._held[group]
        return self._held.pop(group)
