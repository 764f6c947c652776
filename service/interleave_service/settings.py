"""How the service is run. Each field is a setting, with its flag, its variable and its line of help."""

import json
import os
import re
from base64 import b64decode
from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from interleave.base.errors import InputError

_PREFIX = "INTERLEAVE_"
_FOR_WORKERS = "INTERLEAVE_SETTINGS"
# How the routes begin. A request must show whether a proxy took the root path off, so that cannot begin like one.
_OWN_PATHS = re.compile(
    r"/(v1|experiments|static|sign-(in|out)|healthz|readyz|metrics|openapi\.json|interleave\.js)(?=/|$)"
)


def _setting(default: Any, metavar: str | None, help: str, **checks: Any) -> Any:
    """`metavar` is what `--help` calls the value. `repr=False` marks a value that may hold a secret."""
    return Field(default, title=metavar, description=help, **checks)


class Settings(BaseSettings):
    """The field `archive_after` is the flag `--archive-after`, or else the variable `INTERLEAVE_ARCHIVE_AFTER`."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True, hide_input_in_errors=True)

    store: str = _setting(
        "interleave.db", "FILE|URL", "An SQLite file, or the URL of a Redis server, cluster or Sentinel.", repr=False
    )
    host: str = _setting("127.0.0.1", "ADDRESS", "Any address but loopback needs keys.")
    port: int = _setting(8000, "PORT", "The port to listen on.", ge=1, le=65_535)
    workers: int = _setting(1, "N", "The number of worker processes.", ge=1)
    root_path: str = _setting(
        "", "PATH", "The path under which a reverse proxy shows the service, such as /interleave."
    )
    cors_origin: Annotated[tuple[str, ...], NoDecode] = _setting(
        (), "URL", "A site whose pages may call. For more, repeat the flag, or put commas in the variable."
    )
    browser_rate: int = _setting(100, "N", "Clicks a second from one visitor with a browser key.", ge=1)
    archive: str | None = _setting(
        None, "FOLDER|URL", "A folder or s3://bucket/prefix for older parts of the log.", repr=False
    )
    archive_after: float = _setting(3_600, "SECONDS", "The time before records move to the archive.", ge=0)
    retention_days: float | None = _setting(
        None, "DAYS", "Delete archived records after this many days. By default none is deleted."
    )
    dask: str | None = _setting(None, "ADDRESS", "A Dask scheduler's address, to run the analysis there.", repr=False)
    webhook: str | None = _setting(
        None,
        "URL",
        "Call this when a verdict or health check changes. It needs INTERLEAVE_WEBHOOK_SECRET.",
        repr=False,
    )
    watch_interval: float = _setting(
        30, "SECONDS", "The time between looks at running experiments, to renew their reports.", ge=0.1
    )
    accept_data_loss: bool = _setting(False, None, "Start on a Redis whose settings can lose the log.")

    # A field without help has no flag.
    webhook_secret: str = Field("", repr=False)  # other users can read a command line
    cache: str | None = None  # `serve` finds this host's folder for it; None for a temporary one

    @field_validator("port", mode="before")
    @classmethod
    def _own_port(cls, given: object) -> object:
        """Kubernetes sets INTERLEAVE_PORT=tcp://... in every pod beside a Service of that name."""
        return cls.model_fields["port"].default if str(given).startswith("tcp://") else given

    @field_validator("root_path")
    @classmethod
    def _root(cls, given: str) -> str:
        root = f"/{given.strip('/')}".removesuffix("/")
        if not re.fullmatch(r"(/[\w~-][\w.~-]*)*", root, re.ASCII):
            raise InputError(f"it takes a path such as /interleave, not {given!r}")
        if own := _OWN_PATHS.match(root):
            raise InputError(
                f"{own[0]} is one of the service's own paths, so requests would be ambiguous; take another"
            )
        return root

    @field_validator("cors_origin", mode="before")
    @classmethod
    def _origins(cls, given: str | list[str]) -> list[str]:
        return [_origin(text) for text in (given.replace(",", " ").split() if isinstance(given, str) else given)]

    @classmethod
    def read(cls, **flags: Any) -> Self:
        """From the flags that were given, and the variables for the rest. An error never repeats a secret."""
        try:
            return cls(**flags)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            source = flag_of(name) if name in flags else variable_of(name)
            raise InputError(f"{source}: {first['msg'].removeprefix('Value error, ')}") from None

    def export(self) -> None:
        """Hand these to the worker processes, which find them with `inherited`."""
        os.environ[_FOR_WORKERS] = json.dumps(self.model_dump())

    @classmethod
    def inherited(cls) -> Self:
        return cls(**json.loads(os.environ[_FOR_WORKERS]))


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def variable_of(name: str) -> str:
    return _PREFIX + name.upper()


def _origin(text: str) -> str:
    origin = text.lower().removesuffix("/")
    if not re.fullmatch(r"https?://[^/*\s]+", origin):
        raise InputError(f"it takes one exact origin, such as https://shop.example, not {text!r}")
    return origin


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def webhook_key(secret: str) -> bytes:
    """The key in a Standard Webhooks secret."""
    with suppress(ValueError):
        if len(key := b64decode(secret.removeprefix("whsec_"), validate=True)) >= 24:
            return key
    raise InputError(
        "a webhook needs INTERLEAVE_WEBHOOK_SECRET, at least 24 bytes in base64; `openssl rand -base64 32` makes one"
    )
