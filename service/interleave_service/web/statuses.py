"""The HTTP status and the cause of each refusal."""

from fastapi.exceptions import RequestValidationError

from interleave.base.errors import InputError
from interleave_service.store import StoreError
from interleave_service.store.exceptions import Conflict, NotFound, Unauthorized
from interleave_service.web import telemetry


class Malformed(InputError):
    """The body cannot be read at all."""


class Forbidden(InputError):
    pass


class TooLarge(InputError):
    pass


class TooFast(InputError):
    pass


STATUSES: dict[type[Exception], int] = {
    Malformed: 400,
    Unauthorized: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    InputError: 422,
    RequestValidationError: 422,
    TooFast: 429,
    StoreError: 503,
}

telemetry.start(telemetry.REFUSALS, STATUSES.values())

REFUSALS = (InputError, StoreError, RequestValidationError)


def status_of(error: Exception) -> int:
    return next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)


def refuse(error: Exception) -> tuple[int, str]:
    """Count one of the `REFUSALS`, and give its status and its cause."""
    status = status_of(error)
    telemetry.REFUSALS.labels(status).inc()
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]  # without its input, which may be long, secret or not fit for JSON
        return status, f"in the query string: `{str(first['loc'][1])[:100]}`: {first['msg']}"
    return status, str(error)
