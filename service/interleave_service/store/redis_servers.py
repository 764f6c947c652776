"""The servers behind a Redis client: writes that reach a replica, unsafe settings, and the servers' own files."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import redis
from redis.exceptions import (
    AskError,
    MovedError,
    NoPermissionError,
    ReadOnlyError,
    RedisClusterException,
    RedisError,
    ResponseError,
)

from interleave_service.store import redis_scripts as scripts
from interleave_service.store.base import StoreError

_UNREACHABLE = (redis.ConnectionError, redis.TimeoutError)
_REPLICA_WAIT = 800  # milliseconds, within the writer's deadline
_RECHECK = 1.0  # seconds for which it is known whether a primary has a replica
_GRACE = 3.0  # seconds for which a replica that left is still waited for: it may have left to take over


class Servers:
    def __init__(self, client: Any) -> None:
        self._client = client
        self.clustered = isinstance(client, redis.RedisCluster)
        pool = getattr(client, "connection_pool", None)
        self._sentinel_pool: Any = pool if isinstance(pool, redis.SentinelConnectionPool) else None
        self._looked: dict[Any, tuple[float, float]] = {}  # by primary: the last look, and the last to find a replica

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turns redis-py's errors into the store's."""
        try:
            yield
        except (RedisError, RedisClusterException) as error:
            if isinstance(error, ReadOnlyError) or (self.clustered and isinstance(error, _UNREACHABLE)):
                self._find_primaries()
            cause = str(error).rpartition(" of pipeline caused error: ")[2]  # what precedes it quotes the records
            advice = "; docs/reference/stores.md lists the commands to allow" if _is_denial(error) else ""
            raise StoreError(f"Redis failed: {cause}{advice}") from None

    def run(self, script: str, keys: list[str], *arguments: Any) -> Any:
        return self.write(keys[0], "EVAL", script, len(keys), *keys, *arguments)

    def write(self, key: str, *command: Any) -> Any:
        """Returns once the key's primary has the write, and a replica too if one is online."""
        try:
            return self._write(self._primary(key), command)
        except AskError as moving:
            node = self._client.get_node(moving.host, moving.port)
            if node is None:
                self._find_primaries()
                raise
            return self._write(self._client.get_redis_connection(node), ("ASKING",), command)
        except (ReadOnlyError, MovedError):  # refused, so safe to send again
            self._find_primaries()
            return self._write(self._primary(key), command)

    def replicate(self, keys: Iterable[str]) -> None:
        """Returns once what these keys' primaries hold now would survive a failover."""
        for primary, key in {self._primary(key): key for key in keys}.items():
            if self._has_replica(primary):
                self.run(scripts.BARRIER, [f"{key}:barrier"])

    @contextmanager
    def still_primary(self) -> Iterator[None]:
        """Fails if Sentinel has replaced the server that was used. That one goes on for seconds, without replicas."""
        pool = self._sentinel_pool
        alone = pool is not None and not self._has_replica(self._client)
        used = pool and pool.master_address
        yield
        if pool is not None and (pool.get_master_address() if alone else pool.master_address) != used:
            raise StoreError("Redis failed: Sentinel has named another primary")

    def _write(self, primary: Any, *commands: tuple[Any, ...]) -> Any:
        pipeline = primary.pipeline(transaction=False)  # WAIT covers only its own connection's writes
        for command in commands:
            pipeline.execute_command(*command)
        if waits := self._has_replica(primary):
            pipeline.execute_command("WAIT", 1, _REPLICA_WAIT)
        with self.still_primary():
            answers = pipeline.execute(raise_on_error=False)
        if isinstance(answer := answers[len(commands) - 1], Exception):
            raise answer
        # A server that denies WAIT is among the risks, which whoever started the service has accepted.
        if waits and not _is_denial(copies := answers[-1]) and (isinstance(copies, Exception) or not copies):
            raise StoreError("Redis failed: no replica confirmed the write in time")
        return answer

    def _has_replica(self, primary: Any) -> bool:
        looked, found = self._looked.get(primary, (-math.inf, -math.inf))
        if (now := time.monotonic()) > looked + _RECHECK:
            info = _info(primary, "replication")
            if info.get("role") != "master":
                found = -math.inf
            elif _replicas_online(info):
                found = now
            self._looked[primary] = (now, found)
        return now < found + _GRACE

    def _find_primaries(self) -> None:
        """A new connection looks the name up again, or asks the sentinels."""
        self._looked.clear()
        if self.clustered:
            with suppress(RedisError, RedisClusterException):
                self._client.nodes_manager.initialize()
        else:
            self._client.connection_pool.disconnect(inuse_connections=False)

    def _primary(self, key: str) -> Any:
        if self.clustered:
            return self._client.get_redis_connection(self._client.get_node_from_key(key))
        return self._client

    def _primaries(self) -> list[Any]:
        if self.clustered:
            return list(map(self._client.get_redis_connection, self._client.get_primaries()))
        return [self._client]

    def _replicas(self, stack: ExitStack) -> list[Any]:
        """Those that the address leads to."""
        if self.clustered:
            return list(map(self._client.get_redis_connection, self._client.get_replicas()))
        if (pool := self._sentinel_pool) is None:
            return []
        sentinels = pool.sentinel_manager
        addresses = sentinels.discover_slaves(pool.service_name)
        return [stack.enter_context(redis.Redis(*address, **sentinels.connection_kwargs)) for address in addresses]

    def risks(self) -> list[str]:
        return sorted({risk for primary in self._primaries() for risk in _risks(primary)})

    def scrub(self) -> list[str]:
        with ExitStack() as stack:
            primaries, replicas = self._primaries(), self._replicas(stack)
            left = {warning for primary in primaries for warning in _rewrite_files(primary)}
            reached = 0
            for replica in replicas:
                with suppress(*_UNREACHABLE):
                    left |= _rewrite_files(replica)
                    reached += 1
            following = sum(_info(primary, "replication").get("connected_slaves", 0) for primary in primaries)
            if reached < max(following, len(replicas)):
                left.add(
                    "A replica could not be reached, so its files keep the erased records until they are "
                    "rewritten. Run BGREWRITEAOF and BGSAVE there."
                )
        return sorted(filter(None, left))


def _risks(primary: Any) -> Iterator[str]:
    """From INFO, since managed servers disable CONFIG."""
    info = _info(primary)
    if not info:
        yield "it denies INFO, so its settings cannot be checked (allow the command, as with ACL SETUSER name +info)"
        return
    if not info.get("aof_enabled"):
        state = "off" if "aof_enabled" in info else "not reported"
        yield f"appendonly is {state}, so a crash would lose acknowledged records (set appendonly yes)"
    # The volatile policies evict only keys that expire, and none of ours does.
    policy = info.get("maxmemory_policy", "not reported")
    if not policy.startswith(("noeviction", "volatile")):
        yield f"maxmemory-policy is {policy}, so a full server may evict the log (set it to noeviction)"
    if _replicas_online(info):
        try:
            primary.wait(0, 1)
        except ResponseError:
            yield "it denies WAIT, so a failover would lose acknowledged records (allow the command)"


def _rewrite_files(server: Any) -> set[str | None]:
    """Has the server write its append-only file and its snapshot anew. Returns what to tell the operator."""
    info, left = _info(server, "persistence"), set()
    appends = info.get("aof_enabled") != 0
    if appends:
        left.add(_rewrite(server, "BGREWRITEAOF", "append-only file", "aof_rewrite", "aof_last_bgrewrite_status"))
    # INFO does not show a snapshot from before a restart. Only a server that has never used its disk is left alone.
    if appends or info.get("rdb_saves") != 0 or info.get("rdb_last_load_keys_loaded"):
        left.add(_rewrite(server, "BGSAVE", "snapshot", "rdb_bgsave", "rdb_last_bgsave_status"))
    return left


def _rewrite(server: Any, command: str, file: str, work: str, status: str) -> str | None:
    """`work` and `status` are as INFO names them. Returns a warning, unless the file is surely new."""
    stays = f"so its {file} keeps the erased records until it is rewritten"
    while True:
        try:
            server.execute_command(command)
            break
        except ResponseError as error:
            if not any(each in str(error) for each in ("already in progress", "child process is active")):
                return f"Redis refused {command} ({error}), {stays}. Allow the command and erase again."
            time.sleep(0.1)  # that one began before the deletion
    while (info := _info(server, "persistence")).get(f"{work}_in_progress") or info.get(f"{work}_scheduled"):
        time.sleep(0.05)
    if not info:
        return "Redis denies INFO, so it is not known whether it finished rewriting its files."
    if info.get(status) == "err":
        return f"Redis failed at {command}, {stays}. Its log says why."
    return None


def _info(server: Any, *section: str) -> dict[str, Any]:
    """Empty where the server denies it."""
    try:
        return dict(server.info(*section))
    except ResponseError as error:
        if _is_denial(error):
            return {}
        raise


def _replicas_online(info: dict[str, Any]) -> int:
    return sum(isinstance(each, dict) and each.get("state") == "online" for each in info.values())


def _is_denial(answer: object) -> bool:
    """Whether an ACL forbids a command, or the server has none of that name."""
    words = ("unknown command", "can't run this command", "no permissions")
    return isinstance(answer, NoPermissionError) or (
        isinstance(answer, ResponseError) and any(each in str(answer) for each in words)
    )
