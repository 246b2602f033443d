"""The errors for a file that a user named, and for a package that is not installed."""

from importlib.util import find_spec

from ..errors import MissingExtraError, SemcacheError


class FileError(SemcacheError, ValueError):
    """A file can't be read or may not be written. The message names the line and the cause."""


def require_extra(package: str) -> None:
    """Call it before the slow work starts."""
    if not find_spec(package):
        raise MissingExtraError("evaluation")
