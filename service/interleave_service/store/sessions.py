"""Sign-ins. A cookie holds a random token, and the store its hash: neither gives away a key."""

import secrets
import time

from msgspec import Struct

from interleave_service.store import Store
from interleave_service.store.documents import Document
from interleave_service.store.exceptions import Unauthorized
from interleave_service.store.keys import digest

COOKIE = "interleave_session"
LIFETIME = 12 * 3_600
MOST_FOR_A_KEY = 200


class Session(Struct):
    key_digest: str
    expires: float


SESSIONS = Document("sessions", dict[str, Session])


def begin(store: Store, key_digest: str) -> str:
    token = secrets.token_urlsafe(32)

    def add(sessions: dict[str, Session]) -> None:
        sessions[digest(token)] = Session(key_digest, time.time() + LIFETIME)
        of_key = [id for id, session in sessions.items() if session.key_digest == key_digest]
        expired = [id for id, session in sessions.items() if session.expires <= time.time()]
        for id in {*of_key[:-MOST_FOR_A_KEY], *expired}:
            del sessions[id]

    SESSIONS.edit(store, add)
    return token


def key_digest_of(store: Store, token: str) -> str:
    session = SESSIONS.read(store).get(digest(token))
    if session is None or session.expires <= time.time():
        raise Unauthorized("the sign-in has ended; sign in again")
    return session.key_digest


def end(store: Store, token: str) -> None:
    SESSIONS.edit(store, lambda sessions: sessions.pop(digest(token), None))
