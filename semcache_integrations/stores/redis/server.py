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


class Server:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._keys = [address.key(name).encode() for name in _KEYS]
        self._seen = 0
        self._closed = False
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

    def run(
        self, operation: str, *arguments: Argument, key: str | None = None, if_up: bool = False
    ) -> Any:
        """One round trip. `key` names one more Redis key for the operation.

        With `if_up`, a fault that may pass by itself gives None instead of an error.
        """
        if self._closed:
            raise StoreError("The cache is closed. Make a new one.")
        keys = self._keys if key is None else [*self._keys, self._address.key(key).encode()]
        try:
            sequence, reply = self._script(
                keys, (operation, FORMAT_VERSION, self._seen, *arguments)
            )
        except redis.RedisError as error:
            if if_up and _may_pass(error):
                return None
            failure = self._explain(error)
        else:
            self._seen = max(self._seen, sequence)
            return reply
        # Raised out here to chain nothing: a server can echo the password in its error.
        raise failure

    def close(self) -> None:
        self._closed = True
        self._pool.disconnect(inuse_connections=False)

    def _explain(self, error: redis.RedisError) -> StoreError:
        cause = self._address.redact(str(error)).partition(" script: ")[0].rstrip(".")
        return StoreError(f"Redis at {self._address.label}: {cause}. {_advice(error)}".rstrip())


def _advice(error: redis.RedisError) -> str:
    if isinstance(error, redis.AuthenticationError) or "unauthenticated" in str(error):
        return "Check the user and password in the URL."
    if isinstance(error.__context__, ssl.SSLCertVerificationError):
        return "Check the host name, or trust the certificate's issuer with ?ssl_ca_certs=PATH."
    # Its subclasses are about a connection that broke, as when the server is going down.
    if type(error.__context__) is ssl.SSLError and "EOF" not in str(error):
        return "Check the URL's ssl_ options and their files."
    if isinstance(error, redis.exceptions.MovedError):
        return "This is a cluster. Point the URL at the node named here."
    if "'maxmemory'" in str(error):
        return "Lower max_entries, or raise the server's maxmemory."
    return ""


def _may_pass(error: redis.RedisError) -> bool:
    """Whether the server is down, hung, loading or failing over, and not turning us away."""
    if isinstance(error, redis.ConnectionError | redis.TimeoutError):
        return not _advice(error)
    return isinstance(error, redis.exceptions.ClusterDownError) or any(
        word in str(error) for word in _PASSING
    )
