"""All that we assume about LangChain and LangGraph beyond their public API.

`BaseCache.lookup` gets two strings, and they leave out the tenant, the endpoint, a text model's
arguments and nearly all of an Ollama model. Callbacks fill only some of the gaps: they never see
`configurable`, and a text model looks up before any of them fires. So the call is read from the
frames that make it. If those change, calls bypass the cache.
"""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from types import FrameType
from typing import Any, cast

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.language_models.chat_models import _format_ls_structured_output
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool

from ..errors import ConfigurationError
from .call import Callbacks, CallOrigin, Model, ModelCall

_CHAT = "langchain_core.language_models.chat_models"
_TEXT = "langchain_core.language_models.llms"
_RETRIEVER_TOOL = "langchain_core.tools.retriever"
_AGENT = "langchain.agents.factory"
_GRAPH = "langgraph.pregel.main"
_CHAT_FRAMES = {"_generate_with_cache", "_agenerate_with_cache"}
_TEXT_LOOKUP_FRAMES = {"get_prompts", "aget_prompts"}
_TEXT_UPDATE_FRAMES = {"update_cache", "aupdate_cache"}
# Room for a subclass, a wrapping cache and a tracer between LangChain and us.
_DEPTH = 12

RETRIEVER_TOOL_ARGUMENT = "query to look up in retriever"
"""How `create_retriever_tool` describes its one argument, in the schema that a model is given."""

enclosing_config = var_child_runnable_config.get
"""The config of the step whose code is running, if there is one."""


class InlineHandler(BaseCallbackHandler):
    """Hears events in the frames that cause them, unless that would cost others their event."""

    @property
    def run_inline(self) -> bool:  # type: ignore[override]
        frame: Any = sys._getframe(1)
        frame = frame.f_back if frame.f_code.co_name == "<listcomp>" else frame
        if frame.f_code.co_name != "on_llm_start":
            return True
        # If any handler is inline, the async `on_llm_start` tells none of the others.
        handlers = getattr(frame.f_locals.get("self"), "handlers", ())
        return all(isinstance(each, InlineHandler) or each.run_inline for each in handlers)

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        pass


def find_call(prompt: str, llm_string: str) -> ModelCall | None:
    """Return the call that LangChain is looking up, or None when the app itself asks."""
    through_langchain = False
    for module, name, frame in _frames():
        if module == _CHAT and name in _CHAT_FRAMES:
            asker = outer = frame.f_locals
            prompted, callbacks, origin = outer["messages"], outer["run_manager"], None
        elif module == _TEXT and name in _TEXT_LOOKUP_FRAMES and frame.f_back:
            asker, outer = frame.f_locals, frame.f_back.f_locals
            prompted, callbacks = asker["prompt"], outer["callback_managers"][asker["i"]]
            origin = find_origin(asker["i"])
        else:
            through_langchain = through_langchain or module.startswith("langchain_core.")
            continue
        arguments = {**outer["kwargs"], "stop": outer["stop"]}
        call = ModelCall(outer["self"], prompted, arguments, callbacks, origin)
        call.may_wait = len(outer.get("prompts", ())) < 2
        if (prompt, llm_string) != (asker["prompt"], asker["llm_string"]):
            call.additions = (prompt, llm_string)
        return call
    if through_langchain:
        raise ConfigurationError(
            "LangChain asked in a way that hides the model and the tenant. "
            "A cache that wraps LangChainCache must pass on alookup and aupdate too."
        )
    return None


def find_callbacks() -> Callbacks | None:
    """Return the `callbacks` of the call whose answer LangChain is handing over."""
    for module, name, frame in _frames():
        if module == _CHAT and name in _CHAT_FRAMES:
            return cast(Callbacks, frame.f_locals["run_manager"])
        if module == _TEXT and name in _TEXT_UPDATE_FRAMES and frame.f_back:
            position = frame.f_locals["missing_prompt_idxs"][frame.f_locals["i"]]
            return cast(Callbacks, frame.f_back.f_locals["callback_managers"][position])
    return None


def find_origin(position: int = 0) -> CallOrigin:
    """Read how the model call that is starting was made. `position` is its place in a batch."""
    origin = CallOrigin()
    for module, name, frame in _frames(2 * _DEPTH):
        if _is_batch(module, frame):
            origin.batch = frame.f_locals.get("kwargs")
        if module == _AGENT and name.startswith("_execute_model"):
            variables = frame.f_locals
            origin.tools = getattr(variables.get("request"), "tools", ())
            origin.strategy = variables.get("effective_response_format")
            break
        is_method = module in (_CHAT, _TEXT) and not name.startswith("<")
        if is_method and origin.config is None and "self" in frame.f_locals:
            variables = frame.f_locals
            if origin.model is None:
                origin.model, origin.method = variables["self"], name
                origin.batch = variables.get("kwargs")
            config = variables.get("config")
            if isinstance(config, list):
                config = config[position] if variables["self"] is origin.model else None
            origin.config = config
    return origin


def find_run_origin() -> tuple[object, object, RunnableConfig | None]:
    """Return the batch, the graph and the config of the run that is starting."""
    batch = graph = None
    config: Any = None
    for module, name, frame in _frames(_DEPTH + 4):
        if config is None and module.startswith("lang") and "config" in frame.f_code.co_varnames:
            config = frame.f_locals.get("config")
        if _is_batch(module, frame):
            batch = frame.f_locals.get("kwargs")
        elif module == _GRAPH and graph is None and name in ("stream", "astream"):
            graph = frame.f_locals.get("self")
    return batch, graph, cast(Any, config) if isinstance(config, dict) else None


def asked_by_coroutine() -> bool:
    """Whether the code that is reading a handler's attribute is able to await it."""
    return bool(sys._getframe(2).f_code.co_flags & inspect.CO_COROUTINE)


def runtime_context(config: RunnableConfig) -> object:
    """What the app gave a graph as its `context`."""
    return getattr((config.get("configurable") or {}).get("__pregel_runtime"), "context", None)


def tools_in(graph: object) -> Iterator[BaseTool]:
    """Yield the tools that a graph's `ToolNode`s run."""
    for node in getattr(graph, "nodes", {}).values():
        step = getattr(node, "bound", None)
        # `with_fallbacks` is the tutorials' way to handle a tool's errors.
        yield from getattr(getattr(step, "runnable", step), "tools_by_name", {}).values()


def is_retriever_tool(tool: BaseTool) -> bool:
    function = getattr(tool, "func", None)
    return getattr(getattr(function, "func", function), "__module__", "") == _RETRIEVER_TOOL


def is_a(value: object, *names: str) -> bool:
    """Like `isinstance`, for the classes of packages that may not be installed."""
    return any(kind.__name__ in names for kind in type(value).__mro__)


def is_interruption(error: BaseException) -> bool:
    """Whether a run was only paused, handed on or cancelled."""
    stopped = is_a(error, "GraphBubbleUp", "CancelledError", "NodeCancelledError")
    return stopped or not isinstance(error, Exception)


def prompt_for(model: Model, given: Any) -> list[BaseMessage] | str:
    prompt = model._convert_input(given)
    return prompt.to_messages() if isinstance(model, BaseChatModel) else prompt.to_string()


def traced_options(arguments: dict[str, Any]) -> Mapping[str, Any]:
    """Take out of a call's arguments what `with_structured_output` adds for tracers."""
    declared = arguments.pop("ls_structured_output_format", None)
    return _format_ls_structured_output(declared or arguments.pop("structured_output_format", None))


def streams(model: Model, arguments: Mapping[str, Any], *, asynchronous: bool) -> bool:
    """If not, `stream` falls back on `invoke`."""
    if isinstance(model, BaseChatModel):
        return model._should_stream(async_api=asynchronous, **{**arguments, "stream": True})
    kind = type(model)
    return kind._stream != BaseLLM._stream or (asynchronous and kind._astream != BaseLLM._astream)


def sends_tokens(call: ModelCall, *, asynchronous: bool) -> bool:
    """Whether listeners would hear this call's tokens, and LangChain replays no hit to them."""
    model = call.model
    if all(isinstance(handler, InlineHandler) for handler in call.callbacks.handlers):
        return False
    how = {**call.arguments, "async_api": asynchronous, "run_manager": call.callbacks}
    by_protocol = getattr(model, "_should_use_protocol_streaming", None)
    return (
        isinstance(model, BaseChatModel)
        # Ollama's client streams whatever it is asked.
        and (model._should_stream(**how) or is_a(model, "ChatOllama"))
        and not (by_protocol and by_protocol(**how))
    )


def is_configurable_model(model: object) -> bool:
    """Whether `init_chat_model` made it, to build a new model for each call."""
    return is_a(model, "_ConfigurableModel")


def wrapping_each_model(configurable: Any, wrap: Callable[[Any], Any]) -> Any:
    """Copy a configurable model, so that `wrap` gets each model that it or its variants build."""
    kind: Any = next(k for k in type(configurable).__mro__ if k.__name__ == "_ConfigurableModel")

    def build(self: Any, config: RunnableConfig | None = None) -> Any:
        bare = recast(self, kind)
        bare._queued_declarative_operations = []
        model = wrap(bare._model(config))
        for name, args, kwargs in self._queued_declarative_operations:
            model = getattr(model, name)(*args, **kwargs)
        return model

    def variant(name: str) -> Callable[..., Any]:
        return lambda self, *args, **kwargs: recast(
            getattr(recast(self, kind), name)(*args, **kwargs), subclass
        )

    def recast(model: Any, to: type) -> Any:
        made: Any = object.__new__(to)
        vars(made).update(vars(model))
        return made

    variants = {n: variant(n) for n in ("bind_tools", "with_structured_output", "with_config")}
    subclass = type(kind)(kind.__name__, (kind,), {"_model": build, **variants})
    return recast(configurable, subclass)


def _is_batch(module: str, frame: FrameType) -> bool:
    """A batch's workers are closures over its `kwargs`, which so tell one batch from another."""
    return "batch" in frame.f_code.co_qualname and module.startswith("langchain_core.")


def _frames(depth: int = _DEPTH) -> Iterator[tuple[str, str, FrameType]]:
    frame: FrameType | None = sys._getframe(2)
    for _ in range(depth):
        if frame is None:
            return
        yield frame.f_globals.get("__name__", ""), frame.f_code.co_name, frame
        frame = frame.f_back
