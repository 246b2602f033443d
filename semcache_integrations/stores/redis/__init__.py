"""The store that many hosts share, on plain Redis or Valkey."""

from ...errors import MissingExtraError

try:
    from .store import RedisStore
except ImportError as error:
    raise MissingExtraError("redis") from error

__all__ = ["RedisStore"]
