"""Small models of the kind that an app writes: with no declared parameters."""

import asyncio
from itertools import count
from types import SimpleNamespace
from typing import Any

from langchain_core.language_models import LLM, BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult, GenerationChunk
from langchain_core.retrievers import BaseRetriever
from pydantic import BaseModel, Field

QUESTION = "How do I reset my password?"
REWORDED = "how can I reset my password"
OTHER = "Which countries do you ship to?"

_numbers = count(1)


class _Numbering(BaseModel):
    """No two answers are alike, so an equal answer came from the cache."""

    persona: str = "plain"

    def __init__(self, script=(), before=None, **fields):
        # All that a model holds counts, apart from the metadata that it keeps for tracers.
        probe = SimpleNamespace(calls=0, script=list(script), before=before)
        super().__init__(**{"metadata": {"probe": probe}, **fields})

    @property
    def probe(self):
        return self.metadata["probe"]

    @property
    def calls(self):
        return self.probe.calls

    @property
    def _llm_type(self):
        return "numbering"

    def _reply(self):
        probe = self.probe
        probe.calls += 1
        if probe.before:
            probe.before(probe.calls)
        return probe.script.pop(0) if probe.script else f"Here is reply {next(_numbers)}."


class Chat(_Numbering, BaseChatModel):
    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        reply = self._reply()
        message = AIMessage(reply) if isinstance(reply, str) else reply
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        for piece in self._reply().partition(" "):
            yield ChatGenerationChunk(message=AIMessageChunk(piece))


class Text(_Numbering, LLM):
    def _call(self, prompt, stop=None, run_manager=None, **kwargs):
        return self._reply()

    def _stream(self, prompt, stop=None, run_manager=None, **kwargs):
        for piece in self._reply().partition(" "):
            yield GenerationChunk(text=piece)


class SlowChat(Chat):
    """Its first call takes `delay` seconds, and fails if `fails`."""

    delay: float = 0.05
    fails: bool = False

    async def _agenerate(self, messages, stop=None, run_manager=None, **kwargs):
        result = self._generate(messages)
        if self.calls == 1:
            await asyncio.sleep(self.delay)
            if self.fails:
                raise ConnectionError
        return result


class Shelf(BaseRetriever):
    documents: list
    during: Any = None
    queries: list = Field(default_factory=list)

    def _get_relevant_documents(self, query):
        self.queries.append(query)
        found = list(self.documents)
        if self.during:
            self.during()
        return found


def text(reply):
    return reply if isinstance(reply, str) else str(reply.text)


def reasons(events, kind):
    return [event.reason for event in events if event.kind == kind]
