"""A model that loads on first need, and whose every fault is a ModelError."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from ...errors import ModelError
from ...primitives.forks import after_fork

T = TypeVar("T")
R = TypeVar("R")
RETRY_SECONDS = 300.0


class Model(Generic[T]):
    def __init__(self, identity: str, name: str, load: Callable[[], T]) -> None:
        self.identity = identity
        self.name = name
        """The published name, where one is known. Default thresholds go by it."""
        self._load = load
        self._loaded: T | None = None
        self._failure = ""
        self._retry_at = float("-inf")
        self._lock = threading.Lock()
        after_fork(self)

    def run(self, work: Callable[[T], R]) -> R:
        model = self._loaded or self._get()
        try:
            return work(model)
        except Exception as error:
            # A provider's message can quote the question or a key, so only its kind is logged.
            raise ModelError(f"{self.identity} failed with {type(error).__name__}.") from error

    def _get(self) -> T:
        with self._lock:
            if self._loaded is not None:
                return self._loaded
            if time.monotonic() < self._retry_at:
                raise ModelError(self._failure)
            try:
                self._loaded = self._load()
            except Exception as error:
                self._failure = (
                    f"Could not load {self.identity}: {str(error).rstrip('.')}. "
                    "Check the name or folder, the network and the free disk space."
                )
                self._retry_at = time.monotonic() + RETRY_SECONDS
                raise ModelError(self._failure) from error
            return self._loaded

    def _after_fork(self) -> None:
        self._lock = threading.Lock()
