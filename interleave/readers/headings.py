"""Finding the wanted columns by their headings."""

import re
from collections.abc import Iterable, Mapping, Sequence
from unicodedata import normalize

from msgspec import Struct

from interleave.readers.cells import caseless
from interleave.readers.text import Text

Fitting = dict[str, list[str]]
"""For each role that a file has, the headings that fit it. The first is chosen."""


class Wanted(Struct, frozen=True):
    """Each column's role with the headings that stand for it, as `fold` spells them, and the roles that are needed."""

    columns: Mapping[str, Sequence[str]]
    required: Sequence[str] = ()

    def fitting(self, text: Text, line: int | None, names: Sequence[str]) -> Fitting:
        """The names come in the role's own order."""
        folded = list(map(fold, names))
        fitting = {}
        for role, accepted in self.columns.items():
            if found := [heading for heading in dict.fromkeys(accepted) if heading in folded]:
                if folded.count(found[0]) > 1:
                    raise text.error(line, f"two columns are named {found[0]!r}")
                fitting[role] = [names[folded.index(heading)] for heading in found]
        return fitting

    def choose(self, text: Text, names: Sequence[str], line: int | None = None, what: str = "column") -> Fitting:
        """`fitting`, with an error if a required role has no name."""
        fitting = self.fitting(text, line, names)
        if absent := [role for role in self.required if role not in fitting]:
            raise text.error(line, f"no {what} for {self.spelled(absent)}")
        return fitting

    def spelled(self, roles: Iterable[str]) -> str:
        """The accepted headings, for a message."""
        accepted = (dict.fromkeys(self.columns[role]) for role in roles)
        return ", ".join(f"{first} (or {', '.join(others[:3])})" if others else first for first, *others in accepted)


def fold(heading: str) -> str:
    """In lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", caseless(normalize("NFKC", heading)))
