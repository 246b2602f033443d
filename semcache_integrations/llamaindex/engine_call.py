"""One call to an attached engine. Its entry is served only while the evidence for it stands."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from llama_index.core.base.response.schema import PydanticResponse, Response
from llama_index.core.callbacks import CallbackManager, CBEventType, EventPayload
from llama_index.core.instrumentation.events.synthesis import (
    SynthesizeEndEvent,
    SynthesizeStartEvent,
)
from llama_index.core.llms import ChatMessage
from llama_index.core.schema import MetadataMode, QueryBundle
from llama_index_instrumentation import get_dispatcher

from ..adapters import replies
from ..adapters.conversation import Turn, request_for
from ..adapters.question import Question
from ..errors import ConfigurationError
from ..primitives.digest import digest
from ..primitives.fingerprint import describe
from ..primitives.steps import Steps
from ..scope import Mode
from ..types import Answer, Confirmed, Entry, Hit, Miss, Reason, Request
from . import private_api, responses
from .attachments import Attachment, intercept
from .cached_call import MARK, UNSTORABLE, CachedCall, changed
from .callback import install
from .caller import callers_request
from .evidence import EvidenceCheck, Probe, Trail, contents
from .fingerprint import EngineFingerprint
from .llm_methods import llm_methods
from .messages import turn_of
from .neighbours import neighbours
from .recording import Nodes, Recording, active_recordings, sources_of

_NO_ANSWER = Reason(
    "empty_answer", "the engine had nothing to answer from, or the LLM said nothing"
)
_TOOL_CALL = Reason("structured_output", "the answer travels as a tool call")


class EngineInput(NamedTuple):
    question: str
    bundle: QueryBundle
    """What retrieval is given."""
    synthesizer: Any
    """The one whose response the engine returns as it is, if there is one."""
    probes: Callable[[], Iterable[Probe]]
    history: Sequence[ChatMessage] = ()
    given: Nodes | None = None
    """Evidence that the caller passed in."""
    retrieves: bool = True


class EngineCall(CachedCall):
    unreadable = "unknown_engine"

    def __init__(
        self, attachment: Attachment, engine: Any, asked: EngineInput, asynchronous: bool
    ) -> None:
        super().__init__(attachment, engine, asynchronous)
        self._asked, self._bundle = asked, asked.bundle
        self._compares = attachment.version is None or not asked.retrieves
        self._manager = getattr(engine, "callback_manager", None) or CallbackManager()
        # Now, since a chat engine switches it on and off for each of its callers.
        self._stream = private_api.streams(asked.synthesizer) if asked.synthesizer else None
        bundle = asked.bundle
        self._steering = [bundle.custom_embedding_strs, bundle.embedding, bundle.image_path]
        self._probes: list[Probe] = []
        plain = asked.retrieves and not any(self._steering)
        self._evidence = EvidenceCheck(self._probes, bundle, plain, asynchronous)
        self._trail = Trail(self._probes, bundle)
        self._recording.on_step, self._recording.retrieve = self._record_step, self.retrieve
        self._rebuilt: dict[int, Any] = {}
        self._seed: str | None = None
        self._is_redirected = False
        install(self._manager)

    def serve(self, compute: Callable[[], Steps[Any]]) -> Steps[Any]:
        return super().serve(lambda: compute() if self._seed is None else self._seeded(self._seed))

    def retrieve(self, engine: object, fetch: Steps[Nodes], asynchronous: bool) -> Steps[Nodes]:
        """Retrieve for the answer, unless a check has just done so."""
        if engine is self._owner and (finding := self._evidence.take_own()):
            nodes: Nodes = finding.raw
            retrieval = finding.recording
        else:
            with (retrieval := Recording()).active():
                nodes = yield from fetch
        yield from self._note_retrieval(engine, retrieval, asynchronous)
        return nodes

    def _note_retrieval(
        self, owner: object, retrieval: Recording, asynchronous: bool
    ) -> Steps[None]:
        passages = retrieval.passages
        if self._compares and self._evidence.plain and isinstance(self._decision, Miss):
            passages |= yield from neighbours(retrieval, self._bundle.query_str, asynchronous)
        for recording in active_recordings():
            recording.sources |= retrieval.sources
            recording.passages |= passages
            if retrieval.asked_model:
                recording.note_cost(owner)

    def _record_step(self, owner: object, query: Any, result: Any) -> None:
        self._trail.record(owner, query, result)
        plans = any(probe.owner is owner and not probe.retrieves for probe in self._probes)
        if plans and self._recording.asked_model:
            self._recording.note_cost(owner)

    def _read_engine(self) -> EngineFingerprint:
        asked, ignore = self._asked, self._cache.options.ignore
        read = self._owner, asked.synthesizer, asked.question, ignore
        return EngineFingerprint(*read, checked=self._compares, history=asked.history)

    def _translate(self) -> Request:
        asked, attachment = self._asked, self._attachment
        call = callers_request(self._spans)
        self._seed = None if call.mode is Mode.SKIP else call.seed
        if self._compares:
            self._probes += asked.probes()
            self._recording.repeated = [p.owner for p in self._probes if p.owner is not self._owner]
        else:
            # With no evidence to compare, whatever steers retrieval must match exactly.
            vouched = describe([attachment.corpus, self._steering, contents(asked.given or [])])
            scope = {"corpus_version": str(attachment.version), **call.scope}
            call = replace(call, parts={**call.parts, "documents": vouched}, scope=scope)
        self._fingerprint = found = self._read_engine()
        if found.own_code:
            for llm in found.llms:
                intercept(llm, llm_methods)
            self._recording.lends = attachment
            raise ConfigurationError(
                f"{found.own_code.__name__} runs the app's own code, which may treat each caller "
                "differently, so the LLM's calls are cached in place of the engine's"
            )
        for schema in filter(None, map(private_api.schema_of, found.synthesizers)):
            attachment.schemas[schema.__qualname__] = schema
        by_tool = any(map(private_api.answers_by_tool_call, found.synthesizers))
        temperatures = [each.temperature for each in found.models if each.temperature is not None]
        call = replace(
            call,
            parts={**found.parts, **call.parts, "engine:sources": repr(sorted(attachment.sources))},
            ignored=tuple(found.ignored),
            model=found.models[0].model if found.models else "",
            temperature=max(temperatures, default=None),
            exact_only=_TOOL_CALL if by_tool else None,
            uncacheable=found.uncacheable or call.uncacheable,
            # An approved answer is stored as any other is, with its evidence.
            mode=call.mode if self._seed is None else Mode.REFRESH,
            seed=self._seed,
            admits_seed=True,
        )
        request = request_for(
            [*map(turn_of, asked.history), Turn("user", asked.question)],
            call,
            self._cache,
            question=Question(asked.question.strip(), is_named=True),
            condensed=asked.bundle.query_str if private_api.condenses(self._owner) else None,
        )
        instructions = filter(None, [found.instructions(), request.instructions])
        return replace(request, instructions="\n".join(instructions))

    def _confirm(self, entry: Entry) -> Steps[Confirmed | Request | bool]:
        packed = entry.payload
        wording, known = packed["query"] or entry.question, set(packed["known"])
        outcome = yield from self._evidence.repeat(wording, packed["trail"], known)
        if outcome is None:
            return False
        findings, stands = outcome
        evidence = [finding.nodes for finding in findings]
        filters = digest(self._fingerprint.filters)
        # Filters may be all that keeps two customers apart, and each may own a copy of one text.
        is_copy = (
            stands and filters != packed["filters"] and _origins(evidence) != packed["origins"]
        )
        if stands := stands and not is_copy:
            response = responses.unpack(entry.text, packed, evidence, self._attachment.schemas)
            evidence.append(response.source_nodes)
        as_sent = self._fingerprint.as_sent(_contexts(evidence))
        if stands and as_sent == packed["as_sent"]:
            self._rebuilt[entry.id] = response
            sources = (finding.recording.sources for finding in findings)
            return Confirmed(sources_of(n for f in findings for n in f.nodes).union(*sources))
        if self._is_redirected:
            return False
        # The entry may be right for a caller with other rights, so this one's goes beside it.
        self._is_redirected = True
        hashes = [sorted(finding.hashes()) for finding in findings]
        own = digest(as_sent, repr(hashes), filters if is_copy else "")
        parts = self._request.parts
        return replace(
            self._request, parts={**parts, "documents": parts.get("documents", "") + own}
        )

    def _replay(self, hit: Hit) -> Any:
        response = self._rebuilt[hit.entry.id]
        response.metadata = responses.Marked(response.metadata, hit.metadata())
        streams = hit.entry.payload["streamed"] if self._stream is None else self._stream
        if streams and isinstance(response, Response):
            response = responses.as_stream(response, self._asynchronous)
        question = self._asked.question
        asked = {EventPayload.QUERY_STR.value: question}
        answered = {EventPayload.RESPONSE.value: response}
        dispatcher = get_dispatcher(__name__)
        with self._manager.event(CBEventType.QUERY, asked) as query:
            dispatcher.event(SynthesizeStartEvent(query=question))
            with self._manager.event(CBEventType.SYNTHESIZE, asked) as synthesis:
                synthesis.on_end(answered)
            dispatcher.event(SynthesizeEndEvent(query=question, response=response))
            query.on_end(answered)
        return response

    def _seeded(self, text: str) -> Steps[Any]:
        """Answer with the approved text, which rests on all that the question retrieves."""
        nodes: Nodes = []
        for index, probe in enumerate(self._probes):
            finding = yield from self._evidence.ask(index)
            nodes += finding.nodes
            if probe.owner is not self._owner:
                self._trail.record(probe.owner, self._bundle, finding.result)
            yield from self._note_retrieval(probe.owner, finding.recording, self._asynchronous)
        synthesizer = self._asked.synthesizer
        self._recording.asked_model = True
        if schema := synthesizer and private_api.schema_of(synthesizer):
            return PydanticResponse(responses.parse(schema, text), nodes)
        response = Response(text, nodes)
        return responses.as_stream(response, self._asynchronous) if self._stream else response

    def _deliver(self, response: Any) -> Steps[Any]:
        streams = isinstance(response, responses.STREAMS)
        if not streams and not isinstance(response, Response | PydanticResponse):
            self._cache.abandon(self._decision)
            return response
        metadata = response.metadata or {}
        # The hit of an engine inside is the one that a user may want to report.
        if metadata.get(MARK, {}).get("outcome") != "hit":
            response.metadata = responses.Marked(metadata, self._decision.metadata())
        # A stream calls the LLM only as it is read, so what is lent must be there then too.
        if not isinstance(self._decision, Miss) and not self._recording.lends:
            return response
        try:
            answer = self._draft(response)
        except Exception:
            yield from self._keep(lambda: Answer("", flaw=UNSTORABLE))
            return response
        if streams:
            tokens: list[str] = []
            response.response_gen = self._relay(
                response.response_gen, tokens.append, lambda: answer("".join(filter(None, tokens)))
            )
        else:
            yield from self._keep(lambda: answer(responses.text_of(response.response)))
        return response

    def _draft(self, response: Any) -> Callable[[str], Answer]:
        """Note all but the text now: the app may change the response while it streams."""
        recording, trail, query = self._recording, self._trail, self._bundle.query_str
        trail.record(self._owner, self._bundle, response)
        recording.sources |= sources_of(response.source_nodes)
        refreshes = self._request.mode is Mode.REFRESH
        contexts = _contexts([*trail.nodes(), response.source_nodes])
        payload: dict[str, Any] = responses.pack(response, trail.nodes()) | {
            "trail": [step[:3] for step in trail.steps],
            "known": sorted(recording.passages),
            # A refreshed answer is filed under the wording of the one that it replaces.
            "query": None if query == self._request.question and not refreshes else query,
            "filters": digest(self._fingerprint.filters),
            "origins": _origins(trail.nodes()),
            "as_sent": self._fingerprint.as_sent(contexts),
        }
        if payload["schema"]:
            self._attachment.schemas[payload["schema"]] = type(response.response)
        schema = self._asked.synthesizer and private_api.schema_of(self._asked.synthesizer)
        is_unparsed = schema and isinstance(response, Response)
        if trail.lost or is_unparsed or (self._compares and not trail.steps):
            recording.flaws.append(UNSTORABLE)
        retrieved = [scored for nodes in trail.nodes() for scored in nodes]
        has_nothing = not (retrieved or recording.asked_model or response.source_nodes)
        # Rows and sub-answers are no documents: quoting them doesn't make an address public.
        quotable = retrieved or [n for n in response.source_nodes if n.node.ref_doc_id]
        documents = tuple(scored.node.get_content(MetadataMode.ALL) for scored in quotable)
        documents += (self._seed,) if self._seed else ()

        has_provider_tools = any(each.has_provider_tools for each in self._fingerprint.models)

        def answer(text: str) -> Answer:
            # A stream's prompt is made as it is read, perhaps outside the caller's context.
            before, after = self._fingerprint, self._read_engine()
            flaw = changed(
                {**before.parts, "template": payload["as_sent"]},
                {**after.parts, "template": after.as_sent(contexts)},
            )
            if "Empty Response" in text or (self._asked.synthesizer and has_nothing):
                flaw = _NO_ANSWER
            elif self._seed is None and not recording.ended and has_provider_tools:
                # Some LLMs go straight to their client for structured output, and show no reply.
                flaw = replies.PROVIDER_TOOL
            elif not flaw and before.models and before.models[0].wants_json:
                flaw = replies.invalid_json(text)
            return Answer(text, payload, tuple(sorted(recording.sources)), documents, flaw=flaw)

        return answer


def _origins(evidence: Iterable[Nodes]) -> str:
    return digest(*(n.node.ref_doc_id or n.node_id for nodes in evidence for n in nodes))


def _contexts(evidence: Iterable[Nodes]) -> list[str]:
    return list(dict.fromkeys("\n\n".join(contents(nodes)) for nodes in evidence if nodes))
