"""The errors that the cache raises."""


class SemcacheError(Exception):
    """Base of every error that this package raises."""


class ConfigurationError(SemcacheError, ValueError):
    """An option is wrong. The message says what to pass instead."""


class MissingExtraError(ConfigurationError, ImportError):
    """A feature needs packages that are not installed."""

    def __init__(self, extra: str) -> None:
        super().__init__(
            f"This needs the '{extra}' extra. In a checkout of semcache-integrations, "
            f'run: pip install ".[{extra}]"'
        )


class StoreError(SemcacheError):
    """The store is not ours, is too new, or could not be read or written."""


class ModelError(SemcacheError):
    """The embedder or the verifier could not be loaded or run."""
