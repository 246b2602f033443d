"""The model call behind a cache lookup.

`BaseCache.lookup` gets two strings, and they leave out the tenant, the endpoint, a text model's
arguments and nearly all of an Ollama model. Callbacks fill only some of the gaps: a text model
looks up before any of them fires. So the call is read from the LangChain frame that asks. This
file holds all that we assume about those frames. If they change, calls bypass the cache.
"""

import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackManager, BaseRunManager
from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.messages import BaseMessage

from .structured import OutputFormat

Model = BaseChatModel | BaseLLM
Callbacks = BaseRunManager | BaseCallbackManager

_CHAT = "langchain_core.language_models.chat_models"
_TEXT = "langchain_core.language_models.llms"
_CHAT_FRAMES = {"_generate_with_cache", "_agenerate_with_cache"}
_TEXT_LOOKUP_FRAMES = {"get_prompts", "aget_prompts"}
_TEXT_UPDATE_FRAMES = {"update_cache", "aupdate_cache"}
# Room for a subclass, a wrapping cache and a tracer between LangChain and us.
_DEPTH = 12
_AGENT = "langchain.agents.factory"


class UncacheableError(Exception):
    """This call must bypass the cache. The message says why, and never quotes the call."""

    def __init__(self, detail: str, reason_name: str = "unknown_call") -> None:
        super().__init__(detail)
        self.reason_name = reason_name


@dataclass(slots=True)
class Call:
    model: Model
    prompt: Sequence[BaseMessage] | str
    arguments: Mapping[str, Any]
    callbacks: Callbacks
    """Holds the call's metadata and parent run, and lives as long as the call."""
    output_format: OutputFormat | None = None
    batched: bool = False
    """Text models look up a whole batch first, so a wait here would deadlock on duplicates."""
    additions: tuple[str, ...] = ()
    """The strings that reached us, if a wrapping cache changed them."""

    @property
    def run_id(self) -> UUID | None:
        return getattr(self.callbacks, "run_id", None)


def find_call(prompt: str, llm_string: str) -> Call | None:
    """Return the call that LangChain is looking up, or None when the app itself asks."""
    through_langchain = False
    for frame in _frames():
        module, name = frame.f_globals.get("__name__", ""), frame.f_code.co_name
        if module == _CHAT and name in _CHAT_FRAMES:
            asker = outer = frame.f_locals
            call = Call(outer["self"], outer["messages"], _arguments(outer), outer["run_manager"])
        elif module == _TEXT and name in _TEXT_LOOKUP_FRAMES and frame.f_back:
            asker, outer = frame.f_locals, frame.f_back.f_locals
            callbacks = outer["callback_managers"][asker["i"]]
            call = Call(outer["self"], asker["prompt"], _arguments(outer), callbacks)
            call.batched = len(outer["prompts"]) > 1
        else:
            through_langchain = through_langchain or module.startswith("langchain_core.")
            continue
        if (prompt, llm_string) != (asker["prompt"], asker["llm_string"]):
            call.additions = (prompt, llm_string)
        return call
    if through_langchain:
        raise UncacheableError(
            "LangChain asked in a way that hides the model and the tenant. "
            "A cache that wraps LangChainCache must pass on alookup and aupdate too."
        )
    return None


def find_callbacks() -> Callbacks | None:
    """Return the `callbacks` of the call whose answer LangChain is handing over."""
    callbacks: Callbacks | None = None
    for frame in _frames():
        module, name = frame.f_globals.get("__name__"), frame.f_code.co_name
        if module == _CHAT and name in _CHAT_FRAMES:
            callbacks = frame.f_locals["run_manager"]
            break
        if module == _TEXT and name in _TEXT_UPDATE_FRAMES and frame.f_back:
            inner = frame.f_locals
            position = inner["missing_prompt_idxs"][inner["i"]]
            callbacks = frame.f_back.f_locals["callback_managers"][position]
            break
    return callbacks


def find_starter() -> tuple[Model | None, Any]:
    """Return the model whose run is starting, and its agent's `response_format` strategy."""
    model = None
    for frame in _frames(2 * _DEPTH):
        module = frame.f_globals.get("__name__")
        if module == _AGENT and frame.f_code.co_name.startswith("_execute_model"):
            return model, frame.f_locals.get("effective_response_format")
        if model is None and module in (_CHAT, _TEXT):
            model = frame.f_locals.get("self")
    return model, None


def asked_by_coroutine() -> bool:
    """Whether the code that is reading a handler's attribute is able to await it."""
    return bool(sys._getframe(2).f_code.co_flags & inspect.CO_COROUTINE)


def _frames(depth: int = _DEPTH) -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(2)
    for _ in range(depth):
        if frame is None:
            return
        yield frame
        frame = frame.f_back


def _arguments(variables: Mapping[str, Any]) -> dict[str, Any]:
    return {**variables["kwargs"], "stop": variables["stop"]}
