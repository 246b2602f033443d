"""Runs logic that is written once for both threads and coroutines.

The logic is a generator. It yields what its caller must do itself: a wait, for which a coroutine
should hold no thread, or a call that may need to be awaited.
"""

import asyncio
import inspect
from collections.abc import Callable, Generator
from concurrent import futures
from functools import partial
from typing import Any, NamedTuple, TypeVar

from .workers import Lane, Workers

T = TypeVar("T")


class Wait(NamedTuple):
    """For some seconds, or until the future is done."""

    seconds: float
    future: futures.Future[None]


class Invoke:
    """Call a function where the caller runs. The `yield` gives its result, or raises its error."""

    def __init__(self, function: Callable[..., Any], *args: Any) -> None:
        self.call = partial(function, *args)


class _Done(NamedTuple):
    result: Any


Step = Wait | Invoke | Lane
"""A `Lane` says which workers run what follows. A thread just goes on."""
Steps = Generator[Step, Any, T]


def run(steps: Steps[T]) -> T:
    reply: Any = None
    try:
        while not isinstance(step := _advance(steps, reply), _Done):
            reply = None
            if isinstance(step, Wait):
                futures.wait([step.future], step.seconds)
            elif isinstance(step, Invoke):
                try:
                    reply = step.call()
                except Exception as error:
                    reply = error
        result: T = step.result
        return result
    finally:
        steps.close()


async def arun(
    steps: Steps[T], workers: Workers | None = None, discard: Callable[[T], None] | None = None
) -> T:
    """With `workers`, the generator itself runs on them, and may block.

    `discard` then gets the result, should one come after the caller was cancelled.
    """

    def clean_up(turn: futures.Future[Step | _Done]) -> None:
        steps.close()
        last = None if turn.cancelled() or turn.exception() else turn.result()
        if discard and isinstance(last, _Done):
            discard(last.result)

    lane, reply, turn = Lane.READ, None, None
    try:
        while True:
            turn = workers.submit(lane, _advance, steps, reply) if workers else None
            step = await asyncio.wrap_future(turn) if turn else _advance(steps, reply)
            if isinstance(step, _Done):
                result: T = step.result
                return result
            lane, reply = (step, None) if isinstance(step, Lane) else (lane, await _take(step))
    except BaseException:
        if turn:
            turn.add_done_callback(clean_up)
        else:
            steps.close()
        raise


def _advance(steps: Steps[Any], reply: Any) -> Step | _Done:
    try:
        return steps.throw(reply) if isinstance(reply, Exception) else steps.send(reply)
    except StopIteration as end:
        return _Done(end.value)


async def _take(step: Wait | Invoke) -> Any:
    if isinstance(step, Invoke):
        try:
            reply = step.call()
            return await reply if inspect.isawaitable(reply) else reply
        except Exception as error:
            return error
    waiter = asyncio.wrap_future(step.future)
    try:
        await asyncio.wait([waiter], timeout=step.seconds)
    finally:
        waiter.cancel()
