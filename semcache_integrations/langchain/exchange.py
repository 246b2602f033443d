"""One model call's dealings with the cache, from lookup to answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import Generation

from ..cache import SemanticCache
from ..types import Answer, Confirmed, Decision, Entry, Hit, Miss, Reason, Request
from .answers import to_answer, to_generations
from .call import Call
from .documents import cites_by_position
from .identity import identity_of
from .reading import Reading
from .rejections import note_given
from .translation import refusal_for, request_for


class Exchange:
    def __init__(
        self,
        cache: SemanticCache,
        request: Request,
        reading: Reading | None = None,
        call: Call | None = None,
    ) -> None:
        self._cache = cache
        self._request = request
        self._reading = reading
        self._order = reading.order if reading else ""
        self._sources = reading.sources if reading else ()
        self._wait = call is not None and not call.batched
        # Not the call itself: its callbacks hold us, and a cycle would keep a dead flight open.
        self._model = call.model if call else None
        self._output_format = call.output_format if call else None
        self._response_format = call.arguments.get("response_format") if call else None
        self._parent_run_id = call.callbacks.parent_run_id if call else None
        self._miss: Miss | None = None

    @classmethod
    def of(cls, cache: SemanticCache, call: Call) -> "Exchange":
        try:
            return cls(cache, *request_for(call, cache), call)
        except Exception as error:
            return cls(cache, refusal_for(error))

    def lookup(self) -> list[Generation] | None:
        confirm = self._confirm if self._order or self._sources else None
        return self._settle(self._cache.lookup(self._request, wait=self._wait, confirm=confirm))

    async def alookup(self) -> list[Generation] | None:
        confirm = self._confirm if self._order or self._sources else None
        decision = await self._cache.alookup(self._request, wait=self._wait, confirm=confirm)
        return self._settle(decision)

    def admit(self, generations: Sequence[Generation]) -> None:
        if self._miss:
            answer = self._answer(generations)
            self._note(self._cache.admit(self._miss, answer), answer.text)
        self.close()

    async def aadmit(self, generations: Sequence[Generation]) -> None:
        if self._miss:
            answer = self._answer(generations)
            self._note(await self._cache.aadmit(self._miss, answer), answer.text)
        self.close()

    def release(self) -> None:
        """Free those who wait on this call. Its answer may still come."""
        if miss := self._miss:
            self._cache.abandon(miss)

    def close(self) -> None:
        """End the call. Harmless once the answer is in."""
        if self._model is not None:
            identity_of(self._model).call_ended(self._model, self)
        self.release()
        self._miss = None

    def _settle(self, decision: Decision) -> list[Generation] | None:
        if isinstance(decision, Hit):
            self._note(decision.entry.id, decision.entry.text)
            return to_generations(decision, self._response_format)
        if isinstance(decision, Miss):
            self._miss = decision
        if self._model is not None:
            identity_of(self._model).call_began(self)
        return None

    def _confirm(self, entry: Entry) -> Confirmed | bool:
        in_order = entry.payload.get("order", self._order) == self._order
        return Confirmed(self._sources) if in_order else False

    def _answer(self, generations: Sequence[Generation]) -> Answer:
        try:
            answer = to_answer(generations, self._output_format)
        except Exception as error:
            # Raising here would fail a call that is already paid for.
            detail = f"saving the answer raised {type(error).__name__}"
            return Answer("", flaw=Reason("unstorable", detail))
        if self._order and answer.payload and cites_by_position(answer.text):
            answer.payload["order"] = self._order
        assert self._reading
        return replace(answer, sources=self._reading.sources, documents=self._reading.documents)

    def _note(self, entry_id: int | None, text: str) -> None:
        if entry_id is not None:
            note_given(self._cache, entry_id, text, self._parent_run_id)


class Unanswered(BaseCallbackHandler):
    """Rides in a call's own callbacks, to carry its misses to `update` and to see it fail."""

    run_inline = True

    def __init__(self) -> None:
        self.exchanges: dict[tuple[int, str], list[Exchange]] = {}

    def on_llm_error(self, *_: Any, **__: Any) -> None:
        for exchanges in self.exchanges.values():
            for exchange in exchanges:
                exchange.close()

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        pass
