"""Runs the one, synchronous pipeline for both threads and coroutines.

The pipeline is a generator. It yields what its caller must do itself: a wait, for which a
coroutine should hold no thread, or a call back into the adapter.
"""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable, Generator
from concurrent import futures
from functools import partial
from typing import Any, NamedTuple, TypeVar

from .forks import after_fork

T = TypeVar("T")

WORKERS = 32
"""Enough that a few slow calls to a remote embedder leave room for exact hits."""


class Wait(NamedTuple):
    """For some seconds, or until the future is done."""

    seconds: float
    future: futures.Future[None]


class Call(NamedTuple):
    function: Callable[[Any], Any]
    argument: Any


class _Done(NamedTuple):
    result: Any


Steps = Generator[Wait | Call, Any, T]


class Caller(NamedTuple):
    thread: int
    task: int | None

    @classmethod
    def this_thread(cls) -> "Caller":
        return cls(threading.get_ident(), None)

    @classmethod
    def this_task(cls) -> "Caller":
        return cls(threading.get_ident(), id(asyncio.current_task()))

    def would_block(self, leader: "Caller") -> bool:
        """Whether waiting for the leader would keep it from running."""
        return self.thread == leader.thread and (
            self.task == leader.task or None in (self.task, leader.task)
        )


def run(steps: Steps[T]) -> T:
    reply: Any = None
    try:
        while True:
            step = _advance(steps, reply)
            if isinstance(step, _Done):
                result: T = step.result
                return result
            try:
                if isinstance(step, Wait):
                    reply = futures.wait([step.future], step.seconds)
                else:
                    reply = step.function(step.argument)
            except Exception as error:
                reply = error
    finally:
        steps.close()


class Workers:
    """The bounded executor to which coroutines hand blocking work."""

    def __init__(self) -> None:
        self._after_fork()
        after_fork(self)

    def _after_fork(self) -> None:
        self._executor = futures.ThreadPoolExecutor(WORKERS, "semcache")

    def submit(self, function: Callable[..., T], *args: Any) -> futures.Future[T]:
        try:
            return self._executor.submit(contextvars.copy_context().run, partial(function, *args))
        except RuntimeError:
            # The cache is closed, or the interpreter is exiting. The app's call must still work.
            inline: futures.Future[T] = futures.Future()
            inline.set_result(function(*args))
            return inline

    def close(self) -> None:
        self._executor.shutdown(wait=False)

    async def run(self, steps: Steps[T], discard: Callable[[T], None]) -> T:
        """`discard` gets the result, should one come after the caller was cancelled."""

        def clean_up(turn: futures.Future[Wait | Call | _Done]) -> None:
            steps.close()
            if not (turn.cancelled() or turn.exception()):
                last = turn.result()
                if isinstance(last, _Done):
                    discard(last.result)

        reply = None
        while True:
            turn = self.submit(_advance, steps, reply)
            try:
                step = await asyncio.wrap_future(turn)
                if isinstance(step, _Done):
                    result: T = step.result
                    return result
                reply = await _take(step)
            except BaseException:
                turn.add_done_callback(clean_up)
                raise


def _advance(steps: Steps[Any], reply: Any) -> Wait | Call | _Done:
    try:
        return steps.throw(reply) if isinstance(reply, Exception) else steps.send(reply)
    except StopIteration as end:
        return _Done(end.value)


async def _take(step: Wait | Call) -> Any:
    if isinstance(step, Call):
        try:
            reply = step.function(step.argument)
            return await reply if inspect.isawaitable(reply) else reply
        except Exception as error:
            return error
    waiter = asyncio.wrap_future(step.future)
    try:
        await asyncio.wait([waiter], timeout=step.seconds)
    finally:
        waiter.cancel()
