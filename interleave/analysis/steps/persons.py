"""A person is all the units that aliases join, however indirectly."""

import math

import numpy as np
import pyarrow as pa
from msgspec import Struct

from interleave.analysis.database import Database

MOST_GUESTS = 50  # of one account; more are taken for strangers who share its id


class Persons(Struct, frozen=True):
    """`joined` gives the `person` of each `unit` with an alias. In `shared`, a `guest`'s `account` joins nobody."""

    joined: pa.Table
    shared: pa.Table

    @classmethod
    def of(cls, db: Database, until: float = math.inf) -> "Persons":
        """From the view `aliases`, up to this time."""
        links = db.rows("persons", most_guests=MOST_GUESTS, aliases_until=until).to_arrow_table()
        shared = links.filter(links["shared"]).select(["guest", "account"])
        links = links.filter(~np.asarray(links["shared"], bool))
        coded = pa.chunked_array(links["guest"].chunks + links["account"].chunks, pa.string())
        units = coded.combine_chunks().dictionary_encode()
        guest, account = np.split(units.indices.to_numpy(), 2)
        person = units.dictionary.take(_ends(guest, account, len(units.dictionary)))
        return cls(pa.table({"unit": units.dictionary, "person": person}), shared)

    def register(self, db: Database) -> None:
        db.connection.register("persons", self.joined)
        db.connection.register("shared", self.shared)


def _ends(guest: np.ndarray, account: np.ndarray, count: int) -> np.ndarray:
    """Where each unit's chain of accounts ends, or the lowest unit of the circle that it runs into.

    Each round doubles the links followed. A recursive query would take a round for every link.
    """
    ahead, lowest = np.arange(count), np.arange(count)
    ahead[guest] = account
    for _ in range(count.bit_length()):
        lowest, ahead = np.minimum(lowest, lowest[ahead]), ahead[ahead]
    return np.asarray(lowest[ahead])
