"""Where entries are kept."""

import os
import re

from ..errors import ConfigurationError
from .base import Store
from .sqlite import SQLiteStore

__all__ = ["Location", "SQLiteStore", "Store", "open_store"]

Location = str | os.PathLike[str] | None

# A mistyped URL would otherwise become a file, with the password in its name.
_MEANT_AS_URL = re.compile(r"(?i)\s*(?:$|rediss?:|[^/\\:]*:[^/\\]*@|[\w.@-]+:\d+(?:[/?]|$))")


def open_store(location: Location, create: bool = True) -> Store:
    """Open a file or a Redis URL, or with None a store in memory."""
    if location is None or (location == ":memory:" and create):
        return SQLiteStore()
    text = os.fspath(location)
    scheme, is_url, _ = text.partition("://")
    if is_url and scheme in ("redis", "rediss"):
        from .redis import RedisStore

        return RedisStore(text, create=create)
    if is_url or _MEANT_AS_URL.match(text):
        # The rest of a URL may hold a password.
        what = f"a {scheme}:// URL" if is_url else "that location"
        raise ConfigurationError(
            f"Cannot open {what}. Pass a file path, a redis:// or rediss:// URL, "
            "or nothing for a cache in memory."
        )
    return SQLiteStore(text, create=create)
