"""What shapes a model's answers: all that it holds, and the arguments of the call."""

import inspect
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from ..primitives.clients import essential, is_library
from ..primitives.digest import digest
from ..primitives.fingerprint import (
    MAX_OBJECTS,
    Describer,
    TooLargeError,
    View,
    attributes,
    class_name,
)
from ..scope import folded
from ..types import Reason
from .replies import PROVIDER_TOOL, fields_of

_AT_PROVIDER = Reason(
    "provider_history", "the provider keeps this conversation, so its earlier turns can't be seen"
)
_UNREADABLE = Reason(
    "unreadable_model",
    f"the model leads to more than {MAX_OBJECTS:,} objects, or nests them too deeply; "
    "name the attribute that holds them in ignore=",
)

_HISTORY = frozenset({
    "previous_response_id", "_previous_response_id", "track_previous_responses",
    "use_previous_response_id", "previous_interaction_id", "use_previous_interaction_id",
    "conversation", "conversation_id", "thread_id",
})  # fmt: skip
# Where clients take further settings. Each one outranks the fields, and those before it.
_BAGS = (
    *("model_kwargs", "additional_kwargs", "additional_model_request_fields", "options"),
    *("_generation_config", "generation_config", "extra_body"),
)
_NAMES = ("model", "model_name", "model_id", "deployment_name")
_FIXED_SAMPLING = re.compile(r"(^|/)(o\d|gpt-[5-9](?!.*chat))")
_SEARCHING = re.compile(r"-search-(preview|api)|deep-research|(^|/)sonar|:online$")
_SEARCH_SETTINGS = frozenset({
    "web_search_options", "search_parameters", "enable_search", "plugins", "data_sources",
})  # fmt: skip
_OWN_TOOLS = ("built_in_tools", "built_in_tool", "mcp_servers", "tools")
_FORMATS = frozenset({
    "response_format", "output_format", "format", "text", "text_format", "output_config",
    "response_mime_type", "response_schema", "response_json_schema", "json_mode",
})  # fmt: skip


# Most values are short, and the same on every call.
_hashed_short = lru_cache(maxsize=1024)(digest)


class Fingerprint(NamedTuple):
    parts: dict[str, str]
    """By `kind:attribute`. Each is hashed, since it may be a key."""
    ignored: tuple[str, ...] = ()
    model: str = ""
    temperature: float | None = None
    """As the app set it. A class's default is None, and so is a value that the model demands."""
    wants_json: bool = False
    has_provider_tools: bool = False
    """It was built with tools that its provider may run. Only a raw reply says if they ran."""
    uncacheable: Reason | None = None


def fingerprint(
    model: object,
    arguments: Mapping[str, Any] | None = None,
    *,
    ignore: frozenset[str] = frozenset(),
    view: View | None = None,
    kind: str = "model",
) -> Fingerprint:
    """Read a model, or an object that holds some. The names in `ignore` are folded."""
    arguments = arguments or {}
    models: list[dict[str, Any]] = []

    def noting(value: Any) -> Mapping[str, Any] | None:
        held = view(value) if view else None
        of_value: type = type(value)
        if held is None and (declared := _declares(of_value)) is not None:
            held = attributes(value)
            models.append(_chosen(value, held, arguments))
            if declared:
                held[declared] = getattr(value, declared)
        return held

    def ignores(name: str) -> bool:
        # That word stands for the chat's earlier turns. A model's own memory always counts.
        return (name := folded(name)) in ignore and name != "history"

    describer = Describer(ignores if ignore else None, noting)
    try:
        values = {} if model is None else describer.held(model)
        given = describer.settings(essential(arguments))
    except (TooLargeError, RecursionError):
        return Fingerprint({}, uncacheable=_UNREADABLE)
    for name in arguments:
        # An argument of None may unset a field.
        if name in given or (name in values and arguments[name] is None):
            values[name] = values.get(name), given.get(name)
    parts = {kind: class_name(type(model))}
    for name, value in values.items():
        text = repr(value)
        parts[f"{kind}:{name}"] = _hashed_short(text) if len(text) < 300 else digest(text)

    models = models or [_chosen(None, {}, arguments)]
    temperatures = [t for settings in models if (t := _temperature(settings)) is not None]
    return Fingerprint(
        parts,
        tuple(dict.fromkeys(_texts(describer.ignored, 4))),
        next(filter(None, map(_name, models)), ""),
        max(temperatures, default=None),
        any(_is_json(n, s[n]) for s in models for n in _FORMATS.intersection(s)),
        any(s.get(n) and s[n] is not arguments.get(n) for s in models for n in _OWN_TOOLS),
        next((reason for settings in models if (reason := _refusal(settings, ignore))), None),
    )


@lru_cache(maxsize=1024)
def _declares(kind: type) -> str | None:
    """None for what is no model. Else the property in which an app's class describes itself."""
    bases = {base.__name__ for base in kind.__mro__ if is_library(base)}
    if not bases & {"BaseLanguageModel", "BaseLLM"}:
        return None
    name = "_identifying_params" if "BaseLanguageModel" in bases else "metadata"
    return name if any(name in vars(b) and not is_library(b) for b in kind.__mro__) else ""


def _chosen(model: Any, held: Mapping[str, Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Gather the settings, wherever the app put them."""
    settings: dict[str, Any] = {}
    for place in (held, arguments):
        settings.update(place)
        if place is held and "temperature" not in getattr(model, "model_fields_set", ()):
            settings.pop("temperature", None)
        for bag in filter(None, map(place.get, _BAGS)):
            settings.update({k: v for k, v in fields_of(bag).items() if v is not None})
    kind: type = type(model)
    if "temperature" not in arguments and (defaults := _defaults(kind)):
        # LlamaIndex's client sets 1 for these, whatever it is given.
        forced = getattr(sys.modules.get("llama_index.llms.openai.utils"), "O1_MODELS", ())
        temperature = settings.get("temperature")
        if temperature in defaults or (temperature == 1 and _name(settings) in forced):
            settings["temperature"] = None
    return settings


@lru_cache(maxsize=256)
def _defaults(kind: Any) -> list[object]:
    """A constructor that passes its own default on makes that look chosen."""
    parameter = inspect.signature(kind.__init__).parameters.get("temperature")
    field = getattr(kind, "model_fields", {}).get("temperature")
    return [each.default for each in (parameter, field) if each] if parameter else []


def _name(settings: Mapping[str, Any]) -> str:
    return next((name for name in map(settings.get, _NAMES) if isinstance(name, str)), "")


def _temperature(settings: Mapping[str, Any]) -> float | None:
    temperature = settings.get("temperature")
    if not isinstance(temperature, int | float):
        return None
    if temperature == 1:
        thinking = settings.get("thinking") or settings.get("thinking_dict")
        thinks = isinstance(thinking, Mapping) and thinking.get("type") != "disabled"
        if thinks or _FIXED_SAMPLING.search(_name(settings)):
            return None
    # Groq's client turns 0 into 1e-8.
    return round(float(temperature), 6)


def _refusal(settings: Mapping[str, Any], ignore: frozenset[str]) -> Reason | None:
    for name in _HISTORY.intersection(settings):
        # An app's own class may hold these two only for its logs.
        is_label = name in ("conversation_id", "thread_id") and folded(name) in ignore
        if settings[name] and not isinstance(settings[name], list) and not is_label:
            return _AT_PROVIDER
    # Neither leaves a trace in the reply: LangChain drops the citations of a chat completion, and
    # Google's client calls the functions in its configuration itself.
    searches = _SEARCHING.search(_name(settings)) or any(
        settings.get(name) not in (None, False, []) for name in _SEARCH_SETTINGS
    )
    configuration = settings.get("generation_config") or settings.get("_generation_config")
    functions = fields_of(configuration).get("tools") or ()
    return PROVIDER_TOOL if searches or any(map(callable, functions)) else traceless_tool(functions)


def traceless_tool(tools: Iterable[object]) -> Reason | None:
    """Gemini runs these, and a framework's reply may show nothing of them."""
    found = (fields_of(tool).get(name) for tool in tools for name in ("url_context", "mcp_servers"))
    return PROVIDER_TOOL if any(each is not None for each in found) else None


def _is_json(name: str, value: object) -> bool:
    if isinstance(value, str):
        return name != "text" and "json" in value
    if isinstance(value, Mapping) and name in ("text", "output_config"):
        return _is_json("format", value.get("format"))
    if isinstance(value, Mapping):
        return bool(value) and value.get("type") not in ("text", "grammar", "regex")
    return isinstance(value, type) or (name == "json_mode" and value is True)


def _texts(values: Iterable[object], depth: int) -> Iterator[str]:
    """Yield what an answer could quote of these values."""
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, int):
            # A single digit is a counter, and names nobody.
            yield from [str(value)] if abs(value) > 9 else []
        elif isinstance(value, list | tuple | set | frozenset) and depth:
            yield from _texts(list(value), depth - 1)
        elif depth and not callable(value):
            yield from _texts(list(fields_of(value).values()), depth - 1)
