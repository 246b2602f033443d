"""An app that asks again wants another answer, and one that failed should not get the same one."""

import math
import weakref
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from ..errors import StoreError
from ..scope import Mode
from ..types import Reason, Request
from .recent import Recent

ANOTHER_SAMPLE = Reason(
    "another_sample", "a batch asked this before, at a temperature that makes the answers differ"
)


@dataclass(slots=True)
class Asked:
    """The prompts of one run or batch."""

    is_resumed: bool = False
    """It began where we can't see, so any prompt may be its second try."""
    next_step: float = math.inf
    _askers: dict[int, tuple[str]] = field(default_factory=dict)

    def repeats(self, prompt: int, step: str) -> bool:
        # Of several threads that ask at once, only the first finds its own tuple.
        first = self._askers.setdefault(prompt, mine := (step,))
        self._askers[prompt] = mine
        return self.is_resumed or first is not mine

    def reach(self, step: int) -> None:
        """If a graph skips one of its numbered steps, another process has run it."""
        self.is_resumed |= step > self.next_step
        self.next_step = step + 1

    def forget(self, step: str) -> None:
        """An interrupted step runs again from its start, which is no second try."""
        for prompt, asker in self._askers.copy().items():
            if asker == (step,):
                self._askers.pop(prompt, None)


# Holding each batch keeps its id from being reused.
_batches: Recent[int, tuple[object, Asked]] = Recent(1024)


class _Cache(Protocol):
    def invalidate(self, *, entry: int) -> int: ...

    def discard(self, entry_ids: Iterable[int]) -> None: ...


class GivenAnswer(NamedTuple):
    """An entry that a run made or was served."""

    cache: weakref.ref[_Cache]
    entry_id: int

    def drop(self) -> None:
        """Remove it now, so that the answer to a retry can be stored. This blocks."""
        # The run's own error is the one that its caller should see.
        with suppress(StoreError):
            if cache := self.cache():
                cache.invalidate(entry=self.entry_id)

    def discard(self) -> None:
        """Stop serving it now, and remove it later. This suits an event loop."""
        if cache := self.cache():
            cache.discard([self.entry_id])


# For a parser that runs apart from its model. By the hash of the answer's text.
_by_text: Recent[int, GivenAnswer] = Recent(2048)


def given(cache: _Cache, entry_id: int, text: str) -> GivenAnswer:
    _by_text.put(hash(text.strip()), answer := GivenAnswer(weakref.ref(cache), entry_id))
    return answer


def answer_in(text: object) -> GivenAnswer | None:
    """The entry that this text lately came from, or went into."""
    return _by_text.pop(hash(text.strip())) if isinstance(text, str) else None


def as_second_try(
    request: Request, cache: object, in_run: Asked | None, batch: object = None, step: str = ""
) -> Request:
    """Send a request to the model if its run, or a batch that samples, has made it before.

    `batch` is any one object that its calls share.
    """
    if request.mode is not Mode.USE or request.uncacheable:
        return request
    named = (frozenset(each.items()) for each in (request.scope, request.parts))
    key = hash((id(cache), request.question, request.context, *named))
    if batch is not None and request.temperature:
        _, in_batch = _batches.setdefault(id(batch), (batch, Asked()))
        if in_batch.repeats(key, step):
            return replace(request, uncacheable=ANOTHER_SAMPLE)
    if in_run and in_run.repeats(key, step):
        # The first draft was turned down, so the new one takes its place.
        return replace(request, mode=Mode.REFRESH)
    return request
