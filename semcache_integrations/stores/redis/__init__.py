"""The store that many hosts share, on plain Redis or Valkey."""

from .store import RedisStore

__all__ = ["RedisStore"]
