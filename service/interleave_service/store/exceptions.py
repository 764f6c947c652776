"""Why the store's documents refuse a request."""

from interleave.base.errors import InputError


class NotFound(InputError):
    pass


class Conflict(InputError):
    """It clashes with what is stored."""


class NameTaken(Conflict):
    """Another definition has that name."""


class LayerFull(Conflict):
    """`room` is the most traffic that the experiment can have, and `holders` names those that have the rest."""

    def __init__(self, layer: str, room: float, holders: str) -> None:
        super().__init__(layer, room, holders)
        self.layer, self.room, self.holders = layer, room, holders

    def __str__(self) -> str:
        return (
            f"the layer {self.layer!r} has room for a traffic of {self.room:.4g}; "
            f"the rest is held by {self.holders} until stopped"
        )


class Unauthorized(InputError):
    """The key or the sign-in is missing, unknown or has ended."""
