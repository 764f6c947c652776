"""The limit on what browsers send.

A proxy on a private network is believed when it names the visitor. Where it names none, visitors differ only in the
pages that they click on. Either can be made up, so a private address has a wider limit of its own on top.
"""

import time
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from starlette.requests import Request

from interleave_service.web.statuses import TooFast

PROXY_FACTOR = 20
_PRIVATE = [
    ip_network(each)
    for each in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "127.0.0.0/8", "fc00::/7", "::1")
]
_MOST_PROXIES = 8

Limits = Mapping[Hashable, int]


class RateLimit:
    """Counts for the current second only, so its memory is bounded by what one second can bring."""

    def __init__(self, per_second: int) -> None:
        self.per_second = per_second
        self._second = 0
        self._used: Counter[Hashable] = Counter()

    def limits_of(self, request: Request) -> Limits:
        """The counters that a request's clicks go to, each with its limit."""
        peer, is_private = _sender(request.client.host if request.client else "")
        if not is_private:
            return {peer: self.per_second}
        limits: dict[Hashable, int] = {peer: self.per_second * PROXY_FACTOR}
        if visitor := _forwarded_for(request):
            limits[peer, visitor] = self.per_second
        return limits

    def spend(self, limits: Limits, amount: int, impressions: Iterable[str] = ()) -> None:
        """All or nothing, so that a visitor who is refused does not use up the proxy's limit."""
        if (second := int(time.monotonic())) != self._second:
            self._second, self._used = second, Counter()
        amounts = Counter(dict.fromkeys(limits, amount))
        amounts.update((*limits, "page", impression) for impression in impressions)
        if any(self._used[key] + more > limits.get(key, self.per_second) for key, more in amounts.items()):
            raise TooFast(f"a browser key may send {self.per_second} events a second from one visitor")
        self._used.update(amounts)


def _forwarded_for(request: Request) -> str:
    """Each proxy appends its caller. So all that stands before the last public address may be made up."""
    entries = ",".join(request.headers.getlist("x-forwarded-for")).rsplit(",", _MOST_PROXIES)
    senders = [_sender(entry.strip()[:64]) for entry in reversed(entries)]
    return next((sender for sender, is_private in senders if not is_private), senders[0][0])


@lru_cache(maxsize=1_024)
def _sender(text: str) -> tuple[str, bool]:
    """One name for all the addresses of one sender, and whether it is private."""
    if text.startswith("[") or text.count(":") == 1:  # some proxies add the port
        text = text.rpartition("]" if text.startswith("[") else ":")[0].removeprefix("[")
    try:
        address: IPv4Address | IPv6Address = ip_address(text)
    except ValueError:
        return text, False
    address = getattr(address, "ipv4_mapped", None) or address
    if any(address in network for network in _PRIVATE):
        return str(address), True
    return str(address) if address.version == 4 else address.packed[:8].hex(), False  # a household has a whole /64
