"""The threads to which coroutines hand blocking work."""

import contextvars
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from enum import Enum
from functools import partial
from typing import Any, TypeVar

from .forks import after_fork

T = TypeVar("T")

QUEUE_DEPTH = 256
"""Lookups that may wait for the models, or be using them. One more is a miss at once."""


class Lane(Enum):
    """Each has threads of its own, so that an exact hit never queues behind slower work."""

    READ = "read"
    WRITE = "write"
    MODEL = "model"
    OTHER = "other"


class Workers:
    def __init__(self, local_models: bool) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        # More threads than cores would only keep the event loop from running.
        few = min(cores or 1, 8)
        models = few if local_models else 32
        self._sizes = {Lane.READ: 4, Lane.WRITE: max(few, 2), Lane.MODEL: models, Lane.OTHER: 32}
        self._after_fork()
        after_fork(self)

    def _after_fork(self) -> None:
        self._places = threading.Semaphore(QUEUE_DEPTH)
        self._executors = {
            lane: ThreadPoolExecutor(size, f"semcache-{lane.value}")
            for lane, size in self._sizes.items()
        }

    def submit(self, lane: Lane, function: Callable[..., T], *args: Any) -> Future[T]:
        work = partial(function, *args)
        try:
            return self._executors[lane].submit(contextvars.copy_context().run, work)
        except RuntimeError:
            # The cache is closed, or the interpreter is exiting. The app's call must still work.
            inline: Future[T] = Future()
            inline.set_result(work())
            return inline

    @contextmanager
    def place_in_queue(self) -> Iterator[bool]:
        """Give whether there was room among those who need the models."""
        places = self._places
        has_room = places.acquire(blocking=False)
        try:
            yield has_room
        finally:
            if has_room:
                places.release()

    def close(self) -> None:
        for executor in self._executors.values():
            executor.shutdown(wait=False)
