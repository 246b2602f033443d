"""A model that loads on first need, and whose every fault is a ModelError."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Generic, TypeVar

from ...errors import ModelError
from ...primitives.forks import after_fork

T = TypeVar("T")
R = TypeVar("R")
RETRY_SECONDS = 300.0
WAIT = 10.0
"""Seconds, from the start of a load, for which requests wait for it."""
LONGEST_WAIT = 90.0
"""For the main thread, as in a script's first run, and only while the load is getting on well."""
BRISK_DOWNLOAD = 2e6
"""Bytes a second."""

_is_bounded = ContextVar("semcache_bounded_wait", default=False)


class StillLoadingError(ModelError):
    pass


@contextmanager
def bounded_wait() -> Iterator[None]:
    """Inside, a model that is slow to load raises `ModelError`, and goes on loading."""
    token = _is_bounded.set(True)
    try:
        yield
    finally:
        _is_bounded.reset(token)


class Model(Generic[T]):
    _no_wait_until = float("-inf")
    """Shared, so that a slow hub costs one wait, and not one for each model."""

    def __init__(self, identity: str, name: str, load: Callable[[], T]) -> None:
        self.identity = identity
        self.name = name
        """The published name, where one is known. Default thresholds go by it."""
        self._load = load
        self._loaded: T | None = None
        self._after_fork()
        after_fork(self)

    def _after_fork(self) -> None:
        self._lock = threading.Lock()
        self._loading: futures.Future[T] | None = None
        self._started_at = 0.0

    def run(self, work: Callable[[T], R]) -> R:
        model = self._loaded or self._get()
        try:
            return work(model)
        except Exception as error:
            # A provider's message can quote the question or a key, so only its kind is logged.
            raise ModelError(f"{self.identity} failed with {type(error).__name__}.") from error

    def _get(self) -> T:
        with self._lock:
            loading, is_old = self._loading, time.monotonic() - self._started_at > RETRY_SECONDS
            if loading is None or (is_old and loading.done() and loading.exception()):
                self._loading = loading = futures.Future()
                self._started_at = time.monotonic()
                # A daemon, so that a silent hub can't keep the process from ending.
                threading.Thread(
                    target=self._load_into, args=[loading], name="semcache-load", daemon=True
                ).start()
        if _is_bounded.get() and not self._arrives(loading):
            raise StillLoadingError(
                f"{self.identity} is still loading. Until it has, only exact repeats hit. "
                "To wait for it at start-up, call cache.warm_up()."
            )
        if error := loading.exception():
            raise ModelError(self._explain(error)) from error
        return loading.result()

    def _load_into(self, loading: futures.Future[T]) -> None:
        try:
            self._loaded = self._load()
            loading.set_result(self._loaded)
        except BaseException as error:
            loading.set_exception(error)

    def _arrives(self, loading: futures.Future[T]) -> bool:
        if time.monotonic() < Model._no_wait_until:
            # Enough for a model that is in memory already.
            seconds = self._started_at + WAIT / 100 - time.monotonic()
            return bool(futures.wait([loading], seconds).done)
        is_main = threading.current_thread() is threading.main_thread()
        until, worked, fetched = self._started_at + WAIT, time.process_time(), 0
        while not futures.wait([loading], until - time.monotonic()).done:
            before = worked, fetched
            worked, fetched = time.process_time(), _downloaded(time.monotonic() - self._started_at)
            # An import or an export keeps a core busy, and a download makes its file grow.
            gets_on = worked - before[0] > WAIT / 5 or fetched - before[1] > BRISK_DOWNLOAD * WAIT
            until += WAIT
            if not (is_main and gets_on and until <= self._started_at + LONGEST_WAIT):
                Model._no_wait_until = time.monotonic() + RETRY_SECONDS
                return False
        return True

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, ModelError):
            return str(error)
        return (
            f"Could not load {self.identity}: {str(error).rstrip('.')}. "
            "Check the name or folder, the network and the free disk space."
        )


def _downloaded(seconds: float) -> int:
    """The size of the files, whole or not, that the hub's client wrote in the last seconds."""
    # Not imported here: after a fork, an import that the loading thread had begun never ends.
    with suppress(OSError, KeyError, AttributeError):
        folder = sys.modules["huggingface_hub.constants"].HF_HUB_CACHE
        files = [file.stat() for file in Path(folder).glob("*/blobs/*")]
        return sum(file.st_size for file in files if file.st_mtime > time.time() - seconds)
    return 0
