"""From a LangChain call to the core's request."""

import ast
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import BaseMessage, messages_from_dict
from langchain_core.runnables import RunnableConfig, ensure_config

from ..adapters.conversation import request_for
from ..adapters.fingerprint import fingerprint, traceless_tool
from ..adapters.second_tries import as_second_try
from ..cache import SemanticCache
from ..errors import ConfigurationError
from ..policy.policy import MAX_SIZE
from ..primitives.fingerprint import describe
from ..types import Reason, Request
from .call import ModelCall
from .caller import ScopeFrom, callers_request, named_values
from .internals import tools_in
from .messages import turns_of
from .prompt import PromptDocuments, attached_documents, parse_prompt
from .runs import ChainRun, configs_around, current_answering, run_of
from .structured import OutputFormat, output_format_of
from .tools import TOOL_ARGUMENTS, OfferedTools, as_schemas, offered_tools

_STRUCTURED = Reason("structured_output", "structured output is often an extraction")


@dataclass(slots=True)
class TranslatedCall:
    """A request, and what it takes to store its answer or to rebuild a stored one."""

    request: Request
    documents: PromptDocuments = field(default_factory=PromptDocuments)
    tools: OfferedTools = field(default_factory=OfferedTools)
    output_format: OutputFormat | None = None
    response_format: object = None
    wants_json: bool = False
    run: ChainRun | None = None


def translate(
    call: ModelCall, cache: SemanticCache, scope_from: ScopeFrom | None
) -> TranslatedCall:
    """Never raises: a call that can't be read becomes a request that bypasses."""
    try:
        return _translate(call, cache, scope_from)
    except Exception as error:
        return unreadable(error)


def translate_strings(
    prompt: str, llm_string: str, around: Request, cache: SemanticCache
) -> TranslatedCall:
    """Translate a lookup that the app makes itself, with no model call around it."""
    try:
        found = _with_model(around, {}, None, _settings_in(llm_string), cache)
        found.tools = OfferedTools(read_only=cache.options.read_only_tools)
        return _with_prompt(found, _messages_in(prompt), cache, [])
    except Exception as error:
        return unreadable(error)


def unreadable(error: Exception) -> TranslatedCall:
    # Only our own messages are sure to quote neither the prompt nor a secret.
    ours = isinstance(error, ConfigurationError)
    detail = str(error) if ours else f"reading the call raised {type(error).__name__}"
    return TranslatedCall(Request("", uncacheable=Reason("unknown_call", detail)))


def _translate(
    call: ModelCall, cache: SemanticCache, scope_from: ScopeFrom | None
) -> TranslatedCall:
    if (origin := call.origin) is None:
        raise ConfigurationError("The start of this call went unseen, and with it the tenant.")
    run, callbacks = run_of(call.callbacks.parent_run_id), call.callbacks
    # What the caller passes outranks what the model was built with.
    metadata = {**callbacks.metadata, **callbacks.inheritable_metadata}
    configs = configs_around({**(origin.config or ensure_config()), "metadata": metadata}, run)
    states = [each.inputs for each in (run.lineage if run else ()) if each.graph]
    request = callers_request(call.around, configs, scope_from, states)

    arguments = dict(call.arguments)
    bound = {name: arguments.pop(name) for name in TOOL_ARGUMENTS if name in arguments}
    schemas = {name: as_schemas(value) for name, value in bound.items() if value}
    known = [*origin.tools, *(bound.get("tools") or ()), *(tools_in(run.graph) if run else ())]
    tools = offered_tools(
        schemas.values() if schemas else [as_schemas(origin.tools)],
        known,
        cache.options.read_only_tools,
    )
    output_format = output_format_of(origin, tools.names)
    parts = dict(request.parts) | ({"wrapper": repr(call.additions)} if call.additions else {})
    if output_format:
        parts["output_format"] = describe([output_format.schema, schemas])
        tools = tools._replace(names=tools.names.difference(output_format.tool_names))
    if tools.names or (schemas and not output_format):
        parts["tools"] = describe(schemas or sorted(tools.names))

    found = _with_model(request, parts, call.model, arguments, cache)
    found.tools, found.output_format, found.run = tools, output_format, run
    if refusal := traceless_tool(bound.get("tools") or ()):
        found.request = replace(found.request, uncacheable=refusal)
    found = _with_prompt(found, call.prompt, cache, configs)
    batch = origin.batch if run is None or run.batch is None else run.batch
    asked, task = (run.trace.asked, run.task) if run else (None, "")
    found.request = as_second_try(found.request, cache, asked, batch, task)
    return found


def _with_model(
    request: Request,
    parts: dict[str, str],
    model: object,
    arguments: Mapping[str, Any],
    cache: SemanticCache,
) -> TranslatedCall:
    read = fingerprint(model, arguments, ignore=cache.options.ignore)
    is_structured = read.wants_json or "output_format" in parts
    request = replace(
        request,
        parts=parts | read.parts,
        ignored=read.ignored,
        model=read.model or (type(model).__name__ if model else ""),
        temperature=read.temperature,
        uncacheable=read.uncacheable,
        exact_only=_STRUCTURED if is_structured else None,
        # With tools at hand, a message is a request to act on, whatever form the answer takes.
        is_data=is_structured and "tools" not in parts,
    )
    response_format = arguments.get("response_format")
    return TranslatedCall(request, response_format=response_format, wants_json=read.wants_json)


def _with_prompt(
    found: TranslatedCall,
    prompt: Sequence[BaseMessage] | str,
    cache: SemanticCache,
    configs: Sequence[RunnableConfig],
) -> TranslatedCall:
    turns, request, run = turns_of(prompt), found.request, found.run
    if not 0 < sum(len(turn.text) + 1 for turn in turns) <= MAX_SIZE:
        return TranslatedCall(request_for(turns, request, cache))
    trace, block = run.trace if run else None, current_answering()
    turns, question, documents = parse_prompt(turns, trace, block, attached_documents(prompt))
    if documents.part:
        request = replace(request, parts={**request.parts, "documents": documents.part})
    if tickets := [t for each in (trace, block) if each and (t := each.tickets.get(cache))]:
        request = replace(request, ticket=min(tickets, key=lambda ticket: ticket.sequence))
    values = {}
    if cache.options.ignore:
        values = {**named_values(configs), **(trace.values if trace else {})}
    found.documents = documents
    found.request = request_for(
        turns,
        request,
        cache,
        question=question,
        condensed=trace.condensed if trace else None,
        values=values,
        read_only_tools=found.tools.read_only,
    )
    return found


def _settings_in(llm_string: str) -> Mapping[str, Any]:
    """Read what LangChain wrote into the string. One that we can't read counts whole."""
    try:
        kind, fields, rest = None, {}, llm_string
        if llm_string.startswith("{"):
            # Not split at "---", which can occur inside a value.
            model, end = json.JSONDecoder().raw_decode(llm_string)
            kind, fields, rest = model["id"], model["kwargs"], llm_string[end:].removeprefix("---")
        arguments = dict(ast.literal_eval(rest))
        settings = {"_class": kind, **fields, **arguments}
    except (ValueError, SyntaxError, TypeError, KeyError):
        return {"llm_string": llm_string}
    if arguments.keys() == {"_type", "stop"}:
        raise ConfigurationError("This llm_string names no model. Call the model itself.")
    return settings


def _messages_in(prompt: str) -> Sequence[BaseMessage] | str:
    if not prompt.startswith('[{"lc":'):
        return prompt
    fields = [item["kwargs"] for item in json.loads(prompt)]
    return messages_from_dict([{"type": data["type"], "data": data} for data in fields])
