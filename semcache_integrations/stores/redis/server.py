"""The connection: runs one operation of the Lua script, and makes each failure a StoreError."""

import ssl
from importlib.resources import files
from typing import Any

from ...errors import MissingExtraError, StoreError
from ..codec import FORMAT_VERSION
from .address import Address

try:
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry
except ImportError as error:
    raise MissingExtraError("redis") from error

Argument = str | bytes | int | float

# In the order that history.lua names them.
_KEYS = (
    *("records", "links", "expiry", "recency", "note-expiry", "log", "stamps"),
    *("paused", "resumed", "rejected", "meta", "counters"),
)
_SCRIPT = "".join(
    files(__package__).joinpath(f"{part}.lua").read_text("utf-8")
    for part in ("history", "entries", "operations")
)
# Replies that mean "not now". Any other error reply will come again until a person acts.
_PASSING = ("BUSY", "MISCONF", "NOREPLICAS", "REPLICA")


class UnavailableError(StoreError):
    """The server is down, hung, loading or failing over. It may be back without anyone's help."""


class Server:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._keys = [address.key(name).encode() for name in _KEYS]
        self._seen = 0
        # The pool opens new connections after a fork, and replaces those that the server closed.
        self._pool = redis.ConnectionPool.from_url(
            address.url,
            **address.options,
            retry=Retry(NoBackoff(), 0),
            protocol=2,
            encoding_errors="surrogatepass",
            max_connections=2**31,  # One for each of the app's threads, however many it has.
        )
        self._script = redis.Redis(connection_pool=self._pool).register_script(_SCRIPT)

    def run(self, operation: str, *arguments: Argument, key: str | None = None) -> Any:
        """One round trip. `key` names one more Redis key for the operation."""
        keys = self._keys if key is None else [*self._keys, self._address.key(key).encode()]
        try:
            sequence, reply = self._script(
                keys, (operation, FORMAT_VERSION, self._seen, *arguments)
            )
        except redis.RedisError as error:
            failure = self._explain(error)
        else:
            self._seen = max(self._seen, sequence)
            return reply
        # Raised out here to chain nothing: a server can echo the password in its error.
        raise failure

    def close(self) -> None:
        self._pool.disconnect(inuse_connections=False)

    def _explain(self, error: redis.RedisError) -> StoreError:
        cause = self._address.redact(str(error)).partition(" script: ")[0].rstrip(".")
        message = f"Redis at {self._address.label}: {cause}."
        if isinstance(error, redis.AuthenticationError) or "unauthenticated" in cause:
            return StoreError(f"{message} Check the user and password in the URL.")
        if isinstance(error.__context__, ssl.SSLCertVerificationError):
            return StoreError(
                f"{message} Name its authority's certificate with ?ssl_ca_certs=PATH."
            )
        if isinstance(error, redis.exceptions.MovedError):
            return StoreError(f"{message} This is a cluster. Point the URL at the node named here.")
        if "'maxmemory'" in cause:
            return StoreError(f"{message} Lower max_entries, or raise the server's maxmemory.")
        if isinstance(error, redis.ConnectionError | redis.TimeoutError) or any(
            word in cause for word in _PASSING
        ):
            return UnavailableError(message)
        return StoreError(message)
