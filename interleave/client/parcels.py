"""Records on their way to the service."""

import msgspec
from msgspec import Struct

from interleave.protocol.messages import experiment_path

MOST_RECORDS = 2_000
MOST_BYTES = 2**20  # before compression, and so within the default limit of common proxies

encoded = msgspec.json.Encoder(enc_hook=str.__str__).encode  # ids may be of a subclass of str, such as numpy's


class Destination(Struct, frozen=True, gc=False):
    """Where records go. `experiment_id` keeps them out of a later experiment of the same name."""

    kind: str
    experiment: str = ""
    experiment_id: str = ""

    @property
    def path(self) -> str:
        if not self.experiment:
            return f"/v1/{self.kind}"
        return experiment_path(self.experiment, self.kind, self.experiment_id)


Records = dict[Destination, list[bytes]]


class Parcel(Struct, eq=False):
    """The records of one request. `faults` counts the times that the service answered, but neither took nor refused."""

    destination: Destination
    records: list[bytes]
    faults: int = 0

    @property
    def size(self) -> int:
        return sum(map(len, self.records))

    def body(self) -> bytes:
        return b"{%b:[%b]}" % (encoded(self.destination.kind), b",".join(self.records))

    def halves(self) -> list["Parcel"]:
        middle = len(self.records) // 2
        return [Parcel(self.destination, half, self.faults) for half in (self.records[:middle], self.records[middle:])]

    def within_limits(self) -> list["Parcel"]:
        if len(self.records) == 1 or (len(self.records) <= MOST_RECORDS and self.size <= MOST_BYTES):
            return [self]
        return [parcel for half in self.halves() for parcel in half.within_limits()]


def parcels_of(records: Records) -> list[Parcel]:
    return [parcel for to, each in records.items() for parcel in Parcel(to, each).within_limits()]
