"""Access keys. Only their hashes are stored."""

import secrets
import time
from enum import StrEnum
from hashlib import sha256

from msgspec import Struct

from interleave_service.store import Store
from interleave_service.store.documents import Document
from interleave_service.store.exceptions import NotFound


class Role(StrEnum):
    """Each may do all that those before it may."""

    BROWSER = "browser"
    SERVER = "server"
    ADMIN = "admin"

    def covers(self, needed: "Role") -> bool:
        return self is needed or self is Role.ADMIN or needed is Role.BROWSER


class Key(Struct):
    id: str
    role: Role
    label: str
    created: float
    revoked: bool = False


# Revoked keys stay listed, so that revoking the last one never opens the service to all.
KEYS = Document("keys", dict[str, Key])


def digest(secret: str) -> str:
    """A key has 256 random bits, so a fast hash is enough."""
    return sha256(secret.encode()).hexdigest()


def create_key(store: Store, role: Role, label: str = "") -> tuple[Key, str]:
    key = Key(secrets.token_hex(4), role, label, time.time())
    secret = f"il_{role}_{key.id}_{secrets.token_urlsafe(32)}"
    KEYS.edit(store, lambda keys: keys.update({digest(secret): key}))
    return key, secret


def revoke_key(store: Store, id: str) -> None:
    def revoke(keys: dict[str, Key]) -> None:
        key = next((key for key in keys.values() if key.id == id), None)
        if key is None:
            raise NotFound("no key has that id; `interleave keys list` shows them")
        key.revoked = True

    KEYS.edit(store, revoke)
