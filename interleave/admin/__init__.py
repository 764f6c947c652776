"""Managing a service's experiments, and reading their results, from Python."""

from interleave.admin.client import Admin
from interleave.protocol.transport import AccessError, ConflictError, NotFoundError, RefusedError, UnavailableError

__all__ = ["AccessError", "Admin", "ConflictError", "NotFoundError", "RefusedError", "UnavailableError"]
