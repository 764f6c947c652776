"""`interleave keys` and `webhook`: the access keys and the deliveries, straight in the store."""

import sys
from contextlib import closing
from datetime import UTC, datetime
from typing import Annotated

import typer

from interleave_service.cli.flags import with_settings
from interleave_service.settings import Settings
from interleave_service.store import open_store
from interleave_service.store.keys import KEYS, Role, create_key, revoke_key
from interleave_service.worker import webhook as deliveries

keys = typer.Typer()


@keys.command()
@with_settings("store")
def create(
    settings: Settings,
    kind: Annotated[Role, typer.Argument(help="browser sends clicks, server also mixes and reads, admin does all.")],
    label: Annotated[str, typer.Option(metavar="TEXT", help="What it is for.")] = "",
) -> None:
    """Print a new key. From the first one on, every request needs a key."""
    with closing(open_store(settings.store)) as opened:
        key, secret = create_key(opened, kind, label)
    print(secret)
    print(f"This {kind} key has the id {key.id}. Only its hash is stored, so copy it now.", file=sys.stderr)


@keys.command("list")
@with_settings("store")
def list_keys(settings: Settings) -> None:
    """List the keys by id."""
    with closing(open_store(settings.store, create=False)) as opened:
        for key in KEYS.read(opened).values():
            created = datetime.fromtimestamp(key.created, UTC)
            state = "revoked" if key.revoked else "active"
            print(f"{key.id}  {key.role:7}  {created:%Y-%m-%d}  {state:7}  {key.label}")


@keys.command()
@with_settings("store")
def revoke(settings: Settings, id: Annotated[str, typer.Argument(help="As `keys list` shows it.")]) -> None:
    """Revoke a key. Running services notice within a second."""
    with closing(open_store(settings.store, create=False)) as opened:
        revoke_key(opened, id)


webhook = typer.Typer()


@webhook.command()
@with_settings("store")
def status(settings: Settings) -> None:
    """Say whether the webhook is disabled, and list the messages that wait."""
    with closing(open_store(settings.store, create=False)) as opened:
        state = deliveries.STATE.read(opened)
    endpoint = state.endpoint
    if endpoint.disabled:
        print(f"Disabled: {endpoint.disabled}. `interleave webhook enable` enables it again.")
    else:
        print(f"Failing: {endpoint.last_failure}." if endpoint.last_failure else "No failure.")
    for message in state.waiting.values():
        due = max(datetime.fromtimestamp(max(message.due, endpoint.not_before), UTC), datetime.now(UTC))
        when = "held" if endpoint.disabled else f"due {due:%Y-%m-%d %H:%M:%S} UTC"
        print(f"{message.id}  {message.experiment}  failures: {message.failures}  {when}")


@webhook.command()
@with_settings("store")
def enable(settings: Settings) -> None:
    """Enable a disabled webhook, and have the running service send what waits at once."""
    with closing(open_store(settings.store, create=False)) as opened:
        print(f"Enabled. Messages now due: {deliveries.enable(opened)}")
