"""One call to an attached engine or LLM: look it up, and else answer and store."""

import asyncio
import weakref
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Generator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ..adapters.idle import IdleWatch
from ..adapters.second_tries import as_second_try, given
from ..adapters.tools import ToolCall, tool_refusal
from ..errors import ConfigurationError
from ..primitives import steps
from ..primitives.steps import Invoke, Steps
from ..types import Answer, Confirmed, Decision, Entry, Hit, Miss, Reason, Request
from .attachments import Attachment
from .recording import Recording, active_recordings, unchecked_recordings
from .runs import open_spans

MARK = "semcache"
UNSTORABLE = Reason("unstorable", "the response could not be rebuilt from what can be stored")
_ON_A_HIT = Reason("built_on_hit", "an engine inside answered from a reworded question's entry")
_END: Any = object()


class CachedCall(ABC):
    """Its steps serve threads and coroutines alike."""

    _request: Request
    unreadable: str
    """Names the reason for a bypass when the call can't be read."""

    def __init__(self, attachment: Attachment, owner: Any, asynchronous: bool) -> None:
        self._attachment, self._cache = attachment, attachment.cache
        self._owner, self._asynchronous = owner, asynchronous
        self._spans = list(open_spans())
        self._recording = Recording(owner, sources=set(attachment.sources))

    @abstractmethod
    def _translate(self) -> Request:
        """May block."""

    @abstractmethod
    def _confirm(self, entry: Entry) -> Steps[Confirmed | Request | bool]:
        """Check the entry, and that a response can be built from it, so that no hit fails."""

    @abstractmethod
    def _replay(self, hit: Hit) -> Any: ...

    @abstractmethod
    def _deliver(self, response: Any) -> Steps[Any]:
        """Mark a new response, and either `_keep` or `_relay` it."""

    def serve(self, compute: Callable[[], Steps[Any]]) -> Steps[Any]:
        self._request = request = yield self._blocking(self._read)
        lookup = self._cache.alookup if self._asynchronous else self._cache.lookup
        self._decision: Decision = yield Invoke(partial(lookup, request, confirm=self._checked))
        if isinstance(hit := self._decision, Hit):
            self._note_entry(hit.entry.id, hit.entry.text)
            for outer in active_recordings():
                outer.sources.update(hit.entry.sources)
            if hit.entry.question != request.question:
                # Reporting this match as wrong could not reach an answer that was built on it.
                for outer in unchecked_recordings():
                    outer.flaws.append(_ON_A_HIT)
            return self._replay(hit)
        try:
            with self._recording.active():
                response = yield from compute()
            return (yield from self._deliver(response))
        except BaseException:
            self._cache.abandon(self._decision)
            raise

    def _read(self) -> Request:
        try:
            request = self._translate()
            asked = self._spans[0].run.asked if self._spans and not request.internal else None
            return as_second_try(request, self._cache, asked)
        except Exception as error:
            # Only our own messages are sure to quote neither a prompt nor a key.
            ours = isinstance(error, ConfigurationError)
            detail = str(error) if ours else f"reading the call raised {type(error).__name__}"
            self._recording.flaws.append(reason := Reason(self.unreadable, detail))
            return Request("", uncacheable=reason, seed=None)

    def _checked(self, entry: Entry) -> Any:
        def check() -> Steps[Confirmed | Request | bool]:
            try:
                return (yield from self._confirm(entry))
            except Exception:
                # If retrieval is broken, the engine's own run is about to say so to the app.
                return False

        return (steps.arun if self._asynchronous else steps.run)(check())

    def _keep(self, answer: Callable[[], Answer]) -> Steps[None]:
        def made() -> Answer:
            try:
                found = answer()
            except Exception:
                # The app has paid for this response, so it gets it whatever its shape.
                return Answer("", flaw=self._recording.flaw() or UNSTORABLE)
            ran = [ToolCall(name, None) for name in sorted(self._recording.tools)]
            flaw = self._recording.flaw() or found.flaw
            flaw = flaw or tool_refusal("", ran, self._cache.options.read_only_tools)
            return replace(found, flaw=flaw, **self._recording.tokens())

        if isinstance(self._decision, Miss):
            admit = self._cache.aadmit if self._asynchronous else self._cache.admit
            fresh = yield self._blocking(made)
            self._note_entry((yield Invoke(admit, self._decision, fresh)), fresh.text)

    def _relay(self, source: Any, note: Callable[[Any], None], answer: Callable[[], Answer]) -> Any:
        """Pass a stream on as it comes, and store its answer once it has been read to the end."""
        is_async = hasattr(source, "__anext__")
        loop = asyncio.get_running_loop() if is_async and self._asynchronous else None
        watch = IdleWatch(partial(self._cache.abandon, self._decision), loop)
        watch.readers_turn()

        def advance(read: Callable[..., Any]) -> Steps[Any]:
            watch.models_turn()
            # The reader's context knows nothing of the recording, and must not keep it.
            with self._recording.active():
                item = yield Invoke(read, source, _END)
            if item is _END:
                self._asynchronous = is_async
                yield from self._keep(answer)
            else:
                note(item)
                watch.readers_turn()
            return item

        def relay() -> Generator[Any, None, None]:
            try:
                while (item := steps.run(advance(next))) is not _END:
                    yield item
            finally:
                end()
                if hasattr(source, "close"):
                    source.close()

        async def arelay() -> AsyncGenerator[Any, None]:
            try:
                while (item := await steps.arun(advance(anext))) is not _END:
                    yield item
            finally:
                end()
                if hasattr(source, "aclose"):
                    await source.aclose()

        def end() -> None:
            watch.close()
            self._cache.abandon(self._decision)

        stream = arelay() if is_async else relay()
        # A generator that is dropped before its first item never reaches its `finally`.
        weakref.finalize(stream, end)
        return stream

    def _blocking(self, function: Callable[[], Any]) -> Invoke:
        return Invoke(self._cache.offload, function) if self._asynchronous else Invoke(function)

    def _note_entry(self, entry_id: int | None, text: str) -> None:
        if entry_id:
            answer = given(self._cache, entry_id, text)
            for span in self._spans:
                span.answers.add(answer)


def changed(before: Mapping[str, str], after: Mapping[str, str]) -> Reason | None:
    """A hit would skip a change that the call itself makes, such as a turn put into a memory."""
    for part in sorted(before.keys() | after.keys()):
        if before.get(part) != after.get(part):
            detail = f"{part} changed while it answered; if it is only a log, name it in ignore="
            return Reason("settings_changed", detail, part=part)
    return None
