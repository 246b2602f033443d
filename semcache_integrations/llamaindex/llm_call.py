"""One call to an attached LLM. Its entry is keyed by the prompt as that reaches the LLM."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from llama_index.core.llms import ChatResponse, CompletionResponse
from llama_index.core.llms.structured_llm import StructuredLLM
from llama_index.core.prompts import SelectorPromptTemplate
from pydantic import BaseModel

from ..adapters import replies
from ..adapters.conversation import Turn, question_turn, request_for
from ..adapters.fingerprint import fingerprint
from ..adapters.question import DOCUMENT_NAMES, query_among, words_in
from ..adapters.tools import ToolCall, step_text, tool_refusal, with_new_call_ids, written_calls
from ..errors import ConfigurationError
from ..primitives.fingerprint import describe
from ..primitives.steps import Steps
from ..types import Answer, Confirmed, Entry, Hit, Reason, Request
from . import agents, messages, responses
from .attachments import Attachment, MethodCall
from .cached_call import MARK, UNSTORABLE, CachedCall, changed
from .caller import callers_request
from .fingerprint import FINDERS, result_of
from .private_api import is_output_tool, planned_tools
from .recording import active_recordings, sources_of
from .runs import Retrieval, Span, latest_retrievals

_AGENT_STATE = re.compile(r"Current state:\n(?P<state>.*)\n\nCurrent message:\n(?P<msg>(?s:.*))")
_CLIENT_RUNS_TOOLS = Reason("provider_tool", "the LLM's client runs these functions itself")
_GAVE_UP = Reason("non_answer", "the agent could not answer with its tools")
_EDGE = 80
"""A prompt holds a passage if it holds this many of its first or last characters."""


@dataclass
class PromptOrigin:
    """What a method above `chat` and `complete` knows of the prompt that it hands down."""

    llm: object
    template: Any = None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    tools: Sequence[Any] | None = None
    turns: Sequence[Turn] | None = None

    def around(self, call: MethodCall) -> Steps[Any]:
        outer = _origin.get()
        token = _origin.set(outer if outer and outer.turns and outer.llm is self.llm else self)
        try:
            return (yield from call.proceed())
        finally:
            _origin.reset(token)


_origin: ContextVar[PromptOrigin | None] = ContextVar("semcache_prompt_origin", default=None)


class LLMCall(CachedCall):
    unreadable = "unknown_call"

    def __init__(self, attachment: Attachment, call: MethodCall) -> None:
        super().__init__(attachment, call.owner, call.is_async)
        self._call, self._chats, self._streams = call, "chat" in call.name, "stream" in call.name
        self._predicts = "structured" in call.name
        origin = _origin.get()
        self._origin = origin if origin and origin.llm is call.owner else PromptOrigin(call.owner)
        self._schema: Any = call.owner.output_cls if isinstance(call.owner, StructuredLLM) else None
        self._workflow = agents.workflow_of(self._spans)
        self._described: list[Any] = []
        self._documents: dict[str, None] = {}
        for outer in active_recordings():
            outer.asked_model = True

    def serve(self, compute: Callable[[], Steps[Any]]) -> Steps[Any]:
        if self._asynchronous:
            tools = self._origin.tools or agents.tools_of(self._workflow)
            yield from agents.read_annotations(tools)
        return (yield from super().serve(compute))

    def _translate(self) -> Request:
        llm, cache = self._owner, self._cache
        turns, self._arguments = self._prompt(*self._call.args, **self._call.kwargs)
        offered = self._arguments.pop("tools", None)
        self._model = model = fingerprint(llm, self._arguments, ignore=cache.options.ignore)
        tools = self._origin.tools or []
        parts = {**model.parts, "model:method": self._call.name.removeprefix("a").split("_")[-1]}
        if offered is None and self._origin.template is None:
            instructions = "\n".join(turn.text for turn in turns if turn.role == "system")
            # An agent whose LLM calls tools in its text lists them there.
            known = agents.tools_of(self._workflow)
            tools = self._described = [t for t in known if t.metadata.get_name() in instructions]
        self._offered = [tool.metadata.get_name() for tool in tools]
        self._read_only = cache.options.read_only_tools | agents.read_only_names(tools)
        self._read_only |= {name for span in self._spans for name in planned_tools(span.instance)}
        is_output = bool(self._schema or (tools and all(map(is_output_tool, tools))))
        if is_output or offered or tools:
            parts["output_format" if is_output else "tools"] = describe([self._schema, offered])

        variables = self._variables()
        names = [words_in(name) for name in variables]
        call = callers_request(self._spans)
        call = replace(
            call,
            parts={**call.parts, **parts},
            ignored=model.ignored,
            model=model.model,
            temperature=model.temperature,
            # An extractor's prompt has passages, and no question.
            is_data=is_output or (bool(names) and all(name & DOCUMENT_NAMES for name in names)),
            uncacheable=_CLIENT_RUNS_TOOLS
            if any(map(callable, offered or ()))
            else model.uncacheable or call.uncacheable,
        )
        # An approved answer is not for a reranker or a planner.
        if self._recording.parent or finds_evidence(self._spans) or self._origin.turns:
            call = replace(call, seed=None)
        queries = self._find_passages("\n".join(turn.text for turn in turns))
        turns = list(self._origin.turns or self._with_variables(turns, variables, queries))
        return request_for(
            turns,
            call,
            cache,
            condensed=_condensed(variables.get("query_str")),
            values=call.scope,
            read_only_tools=self._read_only,
        )

    def _prompt(self, /, *args: Any, **kwargs: Any) -> tuple[list[Turn], dict[str, Any]]:
        """Return the turns, and the call's other arguments."""
        llm = self._owner
        if self._predicts:
            given = dict(zip(("output_cls", "prompt", "llm_kwargs"), args, strict=False)) | kwargs
            self._schema, template = given.pop("output_cls"), given.pop("prompt")
            arguments = dict(given.pop("llm_kwargs", None) or {})
            self._origin = PromptOrigin(llm, template, given)
            prompt = template.format_messages(llm=llm, **given)
        else:
            names = ("messages",) if self._chats else ("prompt", "formatted")
            arguments = dict(zip(names[: len(args)], args, strict=True)) | kwargs
            prompt = arguments.pop(names[0])
        if isinstance(prompt, str):
            return [Turn("user", prompt)], arguments
        if not isinstance(prompt, Sequence):
            raise TypeError("Reading an iterator would use it up.")
        return [messages.turn_of(message, llm) for message in prompt], arguments

    def _variables(self) -> dict[str, str]:
        template, ignores = self._origin.template, self._cache.options.ignores
        if isinstance(template, SelectorPromptTemplate):
            template = template.select(self._owner)
        if template is None:
            return {}
        given = {**template.kwargs, **self._origin.arguments}
        # What a function returns only helps to part the prompt, which is keyed whole in any case.
        with suppress(ConfigurationError):
            functions = (template.function_mappings or {}).items()
            given |= {name: result_of(function, given) for name, function in functions}
        return {name: str(v) for name, v in given.items() if isinstance(v, str) or ignores(name)}

    def _find_passages(self, prompt: str) -> list[str]:
        """Note the retrieved passages that the prompt holds, and return what was asked for them."""
        in_run = list(self._spans[0].run.retrievals) if self._spans else []
        queries = []
        for query, nodes, _ in (*latest_retrievals(), *in_run):
            texts = ((scored, scored.node.get_content().strip()) for scored in nodes)
            held = [n for n, t in texts if t and (t[:_EDGE] in prompt or t[-_EDGE:] in prompt)]
            self._documents |= dict.fromkeys(n.node.get_content() for n in held)
            self._recording.sources |= sources_of(held)
            queries += [query] if held else []
        # An agent's answer rests on what its tools made of their passages.
        self._recording.sources |= sources_of(n for each in in_run for n in each.nodes)
        return queries

    def _with_variables(
        self, turns: list[Turn], variables: dict[str, str], queries: list[str]
    ) -> Iterator[Turn]:
        at = question_turn(turns)
        for i, turn in enumerate(turns):
            own = dict(variables) if i == at or turn.role == "system" else {}
            if not variables and (i == at or turn.role == "system"):
                # The app's own code has written this message.
                passages = [text for text in self._documents if text.strip() in turn.text]
                own = {f"context_{n}": text for n, text in enumerate(passages) if text != turn.text}
                if own and i == at and (query := query_among(queries, turn.text)):
                    own["query"] = query
                elif i == at and (with_state := _AGENT_STATE.fullmatch(turn.text)):
                    own = with_state.groupdict()
            yield turn._replace(variables=own or None)

    def _confirm(self, entry: Entry) -> Steps[Confirmed | Request | bool]:
        yield from ()
        self._rebuild(entry.text, entry.payload)
        return Confirmed(self._recording.sources)

    def _rebuild(self, text: str, payload: Any) -> Any:
        if self._predicts:
            return responses.parse(self._schema, text)
        if payload is None:
            reply = messages.plain_reply(text, self._chats)
        else:
            reply = messages.unpack(with_new_call_ids(payload["reply"], payload["ids"]))
        if self._schema:
            reply.raw = responses.parse(self._schema, messages.text_in(reply))
        return reply

    def _replay(self, hit: Hit) -> Any:
        reply = self._rebuild(hit.entry.text, hit.entry.payload)
        self._mark(reply)
        if not self._streams:
            return reply
        chunks = [reply] if self._schema else messages.chunks_of(reply)
        return responses.replayed(chunks, self._asynchronous)

    def _mark(self, reply: Any) -> None:
        # Not on the message, whose additional_kwargs go back to the provider with the history.
        if isinstance(reply, ChatResponse | CompletionResponse):
            reply.additional_kwargs = {**reply.additional_kwargs, MARK: self._decision.metadata()}

    def _deliver(self, response: Any) -> Steps[Any]:
        if not self._streams:
            self._mark(response)
            yield from self._keep(lambda: self._answer(response, ""))
            return response
        last: list[Any] = [None]
        deltas: list[str] = []

        def note(chunk: Any) -> None:
            self._mark(chunk)
            last[0] = chunk
            if not self._predicts:
                self._recording.streams[self].add(chunk)
                deltas.append(chunk.delta or "")

        return self._relay(response, note, lambda: self._answer(last[0], "".join(deltas)))

    def _answer(self, reply: Any, streamed: str) -> Answer:
        now = fingerprint(self._owner, self._arguments, ignore=self._cache.options.ignore)
        answer = self._object(reply) if self._predicts else self._step(reply, streamed)
        return replace(
            answer,
            sources=tuple(sorted(self._recording.sources)),
            documents=tuple(self._documents),
            flaw=answer.flaw or changed(self._model.parts, now.parts),
        )

    def _object(self, output: BaseModel) -> Answer:
        # Some LLMs go straight to their client for this, and no reply then says how it ended.
        is_unseen = not self._recording.ended
        flaw = replies.PROVIDER_TOOL if is_unseen and self._model.has_provider_tools else None
        if not isinstance(output, self._schema):
            # A stream ends in a lenient copy of the class.
            flaw = flaw or (UNSTORABLE if is_unseen else None)
            output = self._schema.model_validate(output.model_dump(exclude_unset=True))
        return Answer(responses.text_of(output), flaw=flaw)

    def _step(self, reply: Any, streamed: str) -> Answer:
        self._recording.add_reply(reply)
        text, calls = messages.text_in(reply), messages.calls_in(reply, self._owner)
        if streamed and streamed != text and not calls:
            # Not every LLM repeats the text so far in each chunk.
            text, reply = streamed, messages.plain_reply(streamed, self._chats)
        # Where a provider gives its calls no ids, LlamaIndex uses their names.
        ids = [call.id for call in calls if call.id != call.name]
        payload = {"reply": messages.pack(reply), "ids": ids}
        again = self._rebuild(text, payload | {"ids": []})
        if (messages.text_in(again), messages.calls_in(again, self._owner)) != (text, calls):
            return Answer(text, flaw=UNSTORABLE)
        for tool in filter(is_output_tool, self._origin.tools or ()):
            # Raises if the program can't use it. Early releases would return the error as text.
            tool.metadata.fn_schema.model_validate(calls[0].arguments)
        parsed = agents.parsed_calls(text, self._workflow) if self._described and not calls else []
        parsed += [ToolCall("execute", None)] if "<execute>" in text else []
        flaw = tool_refusal(text, [*calls, *parsed], self._read_only, self._offered)
        is_call = bool(calls or parsed or written_calls(text, self._offered))
        if not is_call and self._model.wants_json:
            flaw = flaw or replies.invalid_json(text)
        if text.lstrip().startswith("Thought: I cannot answer"):
            flaw = flaw or _GAVE_UP
        said = step_text(text if is_call else messages.final_answer(text), calls)
        return Answer(said, payload, flaw=flaw, is_tool_call=is_call)


def finds_evidence(spans: Iterable[Span]) -> bool:
    return any(isinstance(span.instance, FINDERS) for span in spans)


def _condensed(message: str | None) -> str | None:
    """A chat engine retrieves for its condensed question, and then synthesizes for the message."""
    match latest_retrievals()[-2:]:
        case Retrieval(query, _, False), Retrieval(asked, _, True) if query != asked == message:
            return query
    return None
