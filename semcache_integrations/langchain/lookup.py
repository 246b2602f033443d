"""One model call's dealings with the cache, from lookup to answer."""

from collections.abc import Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatGeneration, Generation

from ..adapters import replies
from ..cache import SemanticCache
from ..policy.built_in import shortfalls
from ..types import Answer, Confirmed, Decision, Entry, Hit, Miss, Reason
from .answers import EndingCheck, to_answer, to_generations
from .call import ModelCall
from .internals import InlineHandler
from .translation import TranslatedCall
from .watcher import note_answer

_QUICK_TO_READ = 20_000
"""Characters. Reading a shorter prompt costs less than handing it to a thread."""
_RUN_FAILED = Reason("run_failed", "the run that asked for this answer has failed")


def is_slow_to_read(call: ModelCall) -> bool:
    """Whether to translate a call off the event loop. Earlier turns are looked up in the store."""
    if isinstance(call.prompt, str):
        return len(call.prompt) > _QUICK_TO_READ
    has_history = sum(message.type in ("human", "chat") for message in call.prompt) > 1
    return has_history or sum(len(message.text) for message in call.prompt) > _QUICK_TO_READ


class ModelLookup:
    def __init__(
        self, cache: SemanticCache, translated: TranslatedCall, call: ModelCall | None = None
    ) -> None:
        self._cache, self._translated = cache, translated
        # Not the call itself: its callbacks hold us, and a cycle would keep a dead flight open.
        self._model = call.model if call else None
        self._wait = call is not None and call.may_wait
        self._miss: Miss | None = None
        self._check: EndingCheck = replies.flaw
        self.mark: dict[str, Any] | None = None
        """Why the model was called, for its reply's metadata."""

    def lookup(self) -> list[Generation] | None:
        return self._settle(self._cache.lookup(self._translated.request, **self._options()))

    async def alookup(self) -> list[Generation] | None:
        return self._settle(await self._cache.alookup(self._translated.request, **self._options()))

    def admit(self, generations: Sequence[Generation]) -> None:
        if self._miss:
            answer = self._answer(generations)
            self._admitted(self._cache.admit(self._miss, answer), answer)
        self._finish(generations)

    async def aadmit(self, generations: Sequence[Generation]) -> None:
        if self._miss:
            answer = self._answer(generations)
            self._admitted(await self._cache.aadmit(self._miss, answer), answer)
        self._finish(generations)

    def release(self) -> None:
        """Free those who wait on this call. Its answer may still come."""
        if miss := self._miss:
            self._cache.abandon(miss)

    def close(self) -> None:
        """End the call. Harmless once the answer is in."""
        self.release()
        self._miss = None

    def _options(self) -> dict[str, Any]:
        documents = self._translated.documents
        confirm = self._confirm if documents.order or documents.sources else None
        return {"wait": self._wait, "confirm": confirm}

    def _confirm(self, entry: Entry) -> Confirmed | bool:
        documents = self._translated.documents
        in_order = (entry.payload or {}).get("order", documents.order) == documents.order
        return Confirmed(documents.sources) if in_order else False

    def _settle(self, decision: Decision) -> list[Generation] | None:
        if isinstance(decision, Hit):
            note_answer(self._cache, decision.entry.id, decision.entry.text, self._translated.run)
            is_chat = isinstance(self._model, BaseChatModel)
            return to_generations(decision, self._translated, is_chat=is_chat)
        self.mark = decision.metadata()
        if isinstance(decision, Miss):
            self._miss = decision
            self._check = replies.flaw if self._model is None else replies.watch(self._model)
        return None

    def _answer(self, generations: Sequence[Generation]) -> Answer:
        run = self._translated.run
        if run and any(each.has_failed for each in run.lineage):
            return Answer("", flaw=_RUN_FAILED)
        try:
            return to_answer(generations, self._translated, self._check)
        except Exception as error:
            # Raising here would fail a call that is already paid for.
            detail = f"saving the answer raised {type(error).__name__}"
            return Answer("", flaw=Reason("unstorable", detail))

    def _admitted(self, entry_id: int | None, answer: Answer) -> None:
        if entry_id:
            note_answer(self._cache, entry_id, answer.text, self._translated.run)
        self.mark = {**(self.mark or {}), "stored": entry_id is not None}
        if answer.flaw:
            self.mark["not_stored"] = str(answer.flaw)

    def _finish(self, generations: Sequence[Generation]) -> None:
        self.close()
        wordings = run.trace.wordings if (run := self._translated.run) else []
        if wordings and any(shortfalls(Answer(each.text)) for each in generations if each.text):
            # They found nothing of use, so whoever rephrases must get a search of their own.
            for cache, entry_id in wordings:
                cache.discard([entry_id])
        for generation in generations if self.mark and self._model is not None else ():
            if isinstance(generation, ChatGeneration):
                # A copy, since a model may keep the message that it returned.
                details = {**generation.message.response_metadata, "semcache": self.mark}
                update = {"response_metadata": details}
                generation.message = generation.message.model_copy(update=update)


class PendingLookups(InlineHandler):
    """Rides in a call's own callbacks, to carry its misses to `update` and to see it fail."""

    def __init__(self) -> None:
        self.lookups: dict[tuple[int, str], list[ModelLookup]] = {}

    def on_llm_error(self, *_: Any, **__: Any) -> None:
        for lookups in self.lookups.values():
            for lookup in lookups:
                lookup.close()
