"""Runs one operation of the Lua script, and makes each failure a StoreError."""

import logging
import os
import re
import ssl
import time
from contextlib import suppress
from hashlib import sha1
from importlib.resources import files
from secrets import token_hex
from typing import Any

import redis
from redis.exceptions import ClusterError, NoScriptError, RedisClusterException, TryAgainError
from redis.sentinel import MasterNotFoundError

from ...errors import StoreError
from ..codec import FORMAT_VERSION
from .address import Address
from .primary import Primary

Argument = str | bytes | int | float

log = logging.getLogger("semcache_integrations")

# In the order that keys.lua names them.
_KEYS = (
    *("records", "links", "expiry", "recency", "note-expiry", "log", "stamps"),
    *("paused", "resumed", "rejected", "meta", "counters", "witnesses"),
)
_SCRIPT = "".join(
    files(__package__).joinpath(f"{part}.lua").read_text("utf-8")
    for part in ("keys", "history", "entries", "operations")
)
_REMOVALS = ("invalidate", "remove", "clear")
_PATIENT = (*_REMOVALS, "stamp", "pause", "resume", "reject", "find")
_HOLD = 2.0
"""The longest that history.lua holds calls after a restart or a failover, in seconds."""
_FSYNC_LAG = 2.0
"""The longest that Redis, at its defaults, leaves a write out of its append-only file."""

# Replies that mean "not now". Any other error reply will come again until a person acts.
_PASSING = ("BUSY", "MISCONF", "NOREPLICAS", "REPLICA", "READONLY")
_CLUSTER_FAULTS = (ClusterError, TryAgainError, RedisClusterException)
_LOSSES = {
    "redis_emptied": "was flushed, evicted the cache's keys, or restarted with no persistence",
    "redis_key_lost": "lost one of the cache's keys (set maxmemory-policy noeviction)",
    "redis_restarted": "restarted with no append-only file (set appendonly yes)",
    "redis_replaced": "failed over, moved the cache's slot, or restarted",
    "redis_rewound": "lacks changes that a worker has seen",
    "redis_unconfirmed": "restarted, and a process that was using it did not report back",
}


class Server:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._primary = Primary(address)
        self._keys = [address.key(name).encode() for name in _KEYS]
        self._name = token_hex(8)
        self._proof = ("", "0" * 40)
        """The server process's token, and the digest of the script that is loaded with it."""
        self._seen = 0
        self._enlisted_at = -_FSYNC_LAG
        self._logged_epoch = b""
        self._closed = False

    def run(
        self, operation: str, *arguments: Argument, key: str | None = None, if_up: bool = False
    ) -> Any:
        """One round trip, as a rule. `key` names one more Redis key for the operation.

        With `if_up`, a fault that may pass by itself gives None instead of an error.
        """
        if self._closed:
            raise StoreError("The cache is closed. Make a new one.")
        keys = self._keys if key is None else [*self._keys, self._address.key(key).encode()]
        try:
            reply = self._run_when_ready(keys, operation, arguments)
            lag = self._enlisted_at + _FSYNC_LAG - time.monotonic()
            if operation in _REMOVALS and lag > 0:
                # Or one crash could lose both the removal and the name of its only witness.
                time.sleep(lag)
                self._run_when_ready(keys, "open", ())
            return reply
        except (redis.RedisError, RedisClusterException) as error:
            if type(error) in (RedisClusterException, redis.exceptions.MovedError):
                self._primary.forget()
            if if_up and _may_pass(error):
                return None
            failure = self._explain(error)
        # Raised out here to chain nothing: a server can echo the password in its error.
        raise failure

    def leave(self) -> None:
        """Tell the server not to wait for this process after a restart."""
        if self._seen:
            with suppress(StoreError):
                self.run("leave")

    def close(self) -> None:
        self.leave()
        self._closed = True
        self._primary.forget()

    def _run_when_ready(self, keys: list[bytes], operation: str, arguments: Any) -> Any:
        patience = _HOLD if operation in _PATIENT else 0
        deadline = time.monotonic() + self._address.options["socket_timeout"] + patience
        while True:
            status, reply = self._send(keys, operation, arguments)
            if status == b"unproven":
                self._prove(keys, operation)
                status, reply = self._send(keys, operation, arguments)
            if status == b"done" or operation == "leave":
                return reply
            if time.monotonic() > deadline:
                raise redis.ConnectionError("it is waiting for other workers after a restart")
            time.sleep(0.02)

    def _send(self, keys: list[bytes], operation: str, arguments: Any) -> tuple[bytes, Any]:
        token, digest = self._proof
        try:
            header = self._header(keys, operation, token)
            return self._note(self._primary.client().evalsha(digest, *header, *arguments))
        except NoScriptError:
            return b"unproven", None

    def _prove(self, keys: list[bytes], operation: str) -> None:
        """Load the script with the stored token if this process has had it, or else a new one."""
        client = self._primary.client()
        token = stored = client.eval(_SCRIPT, *self._header(keys, operation, ""))[1].decode()
        try:
            # A script of its own, so that every version of this package finds the same one.
            client.evalsha(_digest(f"-- {token}"), 1, keys[0])
        except NoScriptError:
            token = token_hex(16)
            client.eval(f"-- {token}", 1, keys[0])
        script = f"{_SCRIPT}-- {token}"
        self._note(client.eval(script, *self._header(keys, operation, token, stored)))
        self._proof = token, _digest(script)

    def _header(
        self, keys: list[bytes], operation: str, token: str, replaced: str = ""
    ) -> tuple[Argument, ...]:
        caller = (FORMAT_VERSION, self._seen, f"{self._name}-{os.getpid()}")
        via_sentinel = int(bool(self._address.service))
        return len(keys), *keys, operation, *caller, token, replaced, via_sentinel

    def _note(self, reply: list[Any]) -> tuple[bytes, Any]:
        if reply[0] == b"unproven":
            return reply[0], None
        status, sequence, has_enlisted, loss, result = reply
        self._seen = max(self._seen, sequence)
        if has_enlisted:
            self._enlisted_at = time.monotonic()
        if loss and loss[0] != self._logged_epoch:
            self._logged_epoch, cause, count = loss[0], loss[1].decode(), int(loss[2])
            log.warning(
                "Redis at %s %s, so the cache starts empty. %s: %s answers dropped.",
                *(self._address.label, _LOSSES[cause], cause, count or "all"),
            )
        return status, result

    def _explain(self, error: Exception) -> StoreError:
        cause = self._address.redact(str(error))
        cause = re.split(" script: |, with args", cause)[0].rstrip(".")
        return StoreError(f"Redis at {self._address.label}: {cause}. {_advice(error)}".rstrip())


def _digest(script: str) -> str:
    return sha1(script.encode(), usedforsecurity=False).hexdigest()


def _advice(error: Exception) -> str:
    if isinstance(error, MasterNotFoundError) and "Authentication" in str(error):
        return "Check the sentinel_username and sentinel_password in the URL."
    if isinstance(error, redis.AuthenticationError) or "unauthenticated" in str(error):
        return "Check the user and password in the URL."
    if isinstance(error.__context__, ssl.SSLCertVerificationError):
        return "Check the host name, or trust the certificate's issuer with ?ssl_ca_certs=PATH."
    # Its subclasses are about a connection that broke, as when the server is going down.
    if type(error.__context__) is ssl.SSLError and "EOF" not in str(error):
        return "Check the URL's ssl_ options and their files."
    if isinstance(error, redis.exceptions.MovedError):
        return "This is a cluster. Allow the user +cluster|slots and +command."
    if "unknown command" in str(error) and "eval" in str(error).lower():
        return "The cache needs Lua scripts. If this is a sentinel, add ?sentinel=NAME."
    if "'maxmemory'" in str(error):
        return "Lower max_entries, or raise the server's maxmemory."
    return ""


def _may_pass(error: Exception) -> bool:
    """Whether the server is down, hung, loading or failing over, and not turning us away."""
    if isinstance(error, redis.ConnectionError | redis.TimeoutError):
        return not _advice(error)
    return isinstance(error, _CLUSTER_FAULTS) or any(word in str(error) for word in _PASSING)
