"""HTTP between the service and its callers: the messages, and their transport."""

from interleave.experiment.changes import Difference
from interleave.protocol.messages import Outcome

__all__ = ["Difference", "Outcome"]
