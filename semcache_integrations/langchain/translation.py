"""From a LangChain call to the core's request."""

import ast
import json
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, messages_from_dict

from ..cache import SemanticCache
from ..errors import ConfigurationError
from ..policy.policy import MAX_SIZE
from ..scope import Mode, as_scope, current_mode, current_scope
from ..types import Reason, Request
from .call import Call, UncacheableError
from .documents import documents_in
from .identity import chosen_settings, identity_of, model_name, settings
from .messages import Turn, turns_of
from .plain import as_data
from .reading import Reading, read
from .runs import current_answering, is_retry, run_of

_DIMENSIONS = {"tenant": "tenant_id", "user": "user_id", "route": "route"}
_STRUCTURED = Reason("structured_output", "structured output is often an extraction")
_FORMAT_ARGUMENTS = ("response_format", "format", "output_format", "response_schema")


def request_for(call: Call, cache: SemanticCache) -> tuple[Request, Reading]:
    model, callbacks = call.model, call.callbacks
    # What the caller passes outranks what the model was built with.
    metadata = {**callbacks.metadata, **callbacks.inheritable_metadata}
    parent, block = run_of(callbacks.parent_run_id), current_answering()
    trace = parent.trace if parent else None
    reading = read(_turns(call.prompt), trace, block, _artifacts(call.prompt))

    around = current_scope()
    given = as_scope({name: metadata.get(key) for name, key in _DIMENSIONS.items()})
    overruled = [(k, around[k]) for k, value in given.items() if around.get(k, value) != value]
    mode = _mode(metadata)
    if mode is Mode.USE and (is_retry(callbacks.tags) or (parent and parent.is_retry)):
        # The first attempt may have failed on the very answer that we hold.
        mode = Mode.REFRESH
    chosen = chosen_settings(model, call.arguments)
    if isinstance(chosen.get("conversation"), str | dict):
        raise UncacheableError("The provider keeps this conversation, so its history is unseen.")
    schema = call.output_format and as_data(call.output_format.schema)
    tickets = [t for each in (trace, block) if each and (t := each.tickets.get(cache))]
    context = (
        identity_of(model).describe(model, call.arguments),
        repr((schema, overruled, call.additions, _server_history(call))),
        reading.context,
    )
    request = Request(
        reading.question,
        "".join(context),
        scope={**around, **given},
        mode=mode,
        model=model_name(model, call.arguments),
        instructions=reading.instructions,
        temperature=_temperature(chosen),
        exact_only=reading.exact_only or (_STRUCTURED if schema else _structure(chosen)),
        ticket=min(tickets, key=lambda ticket: ticket.sequence, default=None),
    )
    return request, reading


def request_from_strings(prompt: str, llm_string: str) -> tuple[Request, Reading]:
    """Translate a lookup that the app makes itself, with no model call around it."""
    model, chosen = _model_in(llm_string)
    reading = read(_turns(_messages_in(prompt)), block=current_answering())
    request = Request(
        reading.question,
        repr((model, reading.context)),
        instructions=reading.instructions,
        temperature=_temperature(chosen),
        exact_only=reading.exact_only or _structure(chosen),
    )
    return request, reading


def refusal_for(error: Exception) -> Request:
    """A request that the core counts and bypasses."""
    name = error.reason_name if isinstance(error, UncacheableError) else "unknown_call"
    # Only our own messages are sure to quote neither the prompt nor a secret.
    ours = isinstance(error, UncacheableError | ConfigurationError)
    detail = str(error) if ours else f"reading the call raised {type(error).__name__}"
    return Request("", uncacheable=Reason(name, detail))


def _turns(prompt: Sequence[BaseMessage] | str) -> list[Turn]:
    turns = turns_of(prompt)
    # The core would count neither the history nor the documents.
    if sum(len(turn.text) for turn in turns) >= MAX_SIZE:
        raise UncacheableError(f"the prompt has {MAX_SIZE:,} characters or more", "too_large")
    return turns


def _temperature(chosen: Mapping[str, Any]) -> float | None:
    temperature = chosen.get("temperature")
    return float(temperature) if isinstance(temperature, int | float) else None


def _structure(chosen: Mapping[str, Any]) -> Reason | None:
    return _STRUCTURED if any(map(chosen.get, _FORMAT_ARGUMENTS)) else None


def _mode(metadata: Mapping[str, Any]) -> Mode:
    asked, around = metadata.get("semcache"), current_mode()
    if asked and asked not in (Mode.SKIP, Mode.REFRESH):
        raise ConfigurationError('The metadata key "semcache" takes "skip" or "refresh".')
    # Metadata can't bring back a call that its surroundings keep away from the cache.
    return Mode(asked) if asked and around in (Mode.USE, Mode.REFRESH) else around


def _artifacts(prompt: Sequence[BaseMessage] | str) -> list[Document]:
    """Documents that tools attached to their results, in this turn or an earlier one."""
    if isinstance(prompt, str):
        return []
    artifacts = (vars(message).get("artifact") for message in prompt)
    return [d for found in artifacts if found is not None for d in documents_in([found])]


def _server_history(call: Call) -> list[object]:
    """OpenAI can keep the history, so that an id stands for turns that the prompt has dropped."""
    if isinstance(call.prompt, str) or not vars(call.model).get("use_previous_response_id"):
        return []
    return [message.response_metadata.get("id") for message in call.prompt]


def _model_in(llm_string: str) -> tuple[object, Mapping[str, Any]]:
    """Return the string less its noise, and its settings. One that we can't read counts whole."""
    try:
        kind, fields, rest = None, {}, llm_string
        if llm_string.startswith("{"):
            # Not split at "---", which can occur inside a value.
            model, end = json.JSONDecoder().raw_decode(llm_string)
            kind, fields, rest = model["id"], model["kwargs"], llm_string[end:].removeprefix("---")
        arguments = dict(ast.literal_eval(rest))
        description = kind, settings(fields), settings(arguments)
    except (ValueError, SyntaxError, TypeError, KeyError):
        return llm_string, {}
    if arguments.keys() == {"_type", "stop"}:
        raise UncacheableError("This llm_string names no model. Call the model itself.")
    return description, {**fields, **arguments}


def _messages_in(prompt: str) -> Sequence[BaseMessage] | str:
    if not prompt.startswith('[{"lc":'):
        return prompt
    fields = [item["kwargs"] for item in json.loads(prompt)]
    return messages_from_dict([{"type": data["type"], "data": data} for data in fields])
