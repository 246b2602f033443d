"""An app that asks again wants another answer, and one that failed should not get the same one."""

import weakref
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ..errors import StoreError
from ..scope import Mode
from ..types import Reason, Request
from .recent import Recent

ANOTHER_SAMPLE = Reason(
    "another_sample", "a batch asked this before, at a temperature that makes the answers differ"
)

Asked = dict[int, list[str]]
"""By the hash of each prompt, the step that asked it last, in a list that is new each time."""
UNKNOWN = 0
"""In `Asked`, for a run that began in another process. Any prompt may be its second try."""

# Holding each batch keeps its id from being reused.
_batches: Recent[int, tuple[object, Asked]] = Recent(1024)


class GivenAnswer(NamedTuple):
    """An entry that a run made or was served."""

    cache: weakref.ref[Any]
    entry_id: int

    def drop(self) -> None:
        """Remove it now, so that the answer to a retry can be stored. This blocks."""
        # The run's own error is the one that its caller should see.
        with suppress(StoreError):
            if cache := self.cache():
                cache.invalidate(entry=self.entry_id)


def as_second_try(
    request: Request, cache: object, in_run: Asked | None, batch: object = None, step: str = ""
) -> Request:
    """Send a request to the model if its run, or a batch that samples, has made it before.

    `in_run` starts empty for each run. `batch` is any one object that its calls share.
    """
    if request.mode is not Mode.USE or request.uncacheable:
        return request
    named = (frozenset(each.items()) for each in (request.scope, request.parts))
    key = hash((id(cache), request.question, request.context, *named))
    if batch is not None and request.temperature:
        _, in_batch = _batches.setdefault(id(batch), (batch, {}))
        if _is_repeat(key, in_batch, step):
            return replace(request, uncacheable=ANOTHER_SAMPLE)
    if in_run is not None and (UNKNOWN in in_run or _is_repeat(key, in_run, step)):
        # The first draft was turned down, so the new one takes its place.
        return replace(request, mode=Mode.REFRESH)
    return request


def forget_step(asked: Asked, step: str) -> None:
    """An interrupted step runs again from its start, which is no second try."""
    for key, (asker,) in asked.copy().items():
        if asker == step:
            asked.pop(key, None)


def _is_repeat(key: int, asked: Asked, step: str) -> bool:
    """Of several threads that ask at once, one is the first."""
    earlier, asked[key] = asked.setdefault(key, mine := [step]), mine
    return earlier is not mine
