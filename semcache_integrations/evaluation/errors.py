"""The error for a file that a user named."""

from ..errors import SemcacheError


class FileError(SemcacheError, ValueError):
    """A file can't be read or may not be written. The message names the line and the cause."""
