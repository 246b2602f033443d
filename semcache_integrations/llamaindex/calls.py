"""One call to an attached engine: look up, check the evidence, and else answer and store."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from llama_index.core.base.response.schema import (
    AsyncStreamingResponse,
    PydanticResponse,
    Response,
    StreamingResponse,
)
from llama_index.core.callbacks import CallbackManager, CBEventType, EventPayload
from llama_index.core.instrumentation.events.synthesis import (
    SynthesizeEndEvent,
    SynthesizeStartEvent,
)
from llama_index.core.schema import MetadataMode, QueryBundle
from llama_index_instrumentation import get_dispatcher
from pydantic import BaseModel

from ..adapters import replies
from ..cache import SemanticCache
from ..scope import current_scope
from ..types import Answer, Confirmed, Entry, Hit, Miss, Reason, Request
from . import responses, seams
from .callback import install
from .evidence import Finding, Inquiry, Probe, Trail
from .namespace import Survey
from .neighbours import Neighbours
from .runs import Run, active_runs
from .streams import Relay

logger = logging.getLogger(__name__)

_FORMAT = "llamaindex 1"
_NO_ANSWER = Reason(
    "empty_answer", "the engine had nothing to answer from, or the LLM said nothing"
)
_UNSTORABLE = Reason("unstorable", "the response could not be rebuilt from what can be stored")
_TOOL_CALL = Reason("structured_output", "the answer travels as a tool call")
_ON_A_HIT = Reason("built_on_hit", "an engine inside answered from a reworded question's entry")
_UNSTEADY = Reason(
    "settings_changed",
    "a setting of the engine or its LLM changed while it answered",
)


@dataclass(frozen=True)
class Attachment:
    cache: SemanticCache
    version: str | None = None
    """Set when the app vouches for the corpus, so that no evidence is compared."""
    corpus: str = field(default="", compare=False)
    sources: tuple[str, ...] = ()
    schemas: dict[str, type[BaseModel]] = field(default_factory=dict, compare=False)
    """The output classes seen so far. Stored data never names a class to import."""


@dataclass
class Call:
    attachment: Attachment
    engine: Any
    question: str
    bundle: QueryBundle
    """What retrieval is given."""
    synthesizer: Any
    find_probes: Callable[[], Iterable[Probe]]
    instructions: Sequence[str] | None = None
    """Given where the templates hold more than instructions."""
    given: Any = None
    """Evidence that the caller passed in."""

    def __post_init__(self) -> None:
        self._cache = self.attachment.cache
        self._checked = self.attachment.version is None
        self._manager = getattr(self.engine, "callback_manager", None) or CallbackManager()
        bundle = self.bundle
        self._steering = [bundle.custom_embedding_strs, bundle.embedding, bundle.image_path]
        self._probes: list[Probe] = []
        self._stream: bool | None = None
        self._rebuilt: dict[int, Any] = {}
        try:
            self._request = self._translate()
        except Exception as error:
            # The error's own words could quote a prompt or a key.
            reason = Reason("unknown_engine", f"reading the engine raised {type(error).__name__}")
            self._request = Request(self.question, uncacheable=reason)
        plain = bundle.query_str == self.question and not any(self._steering)
        self._inquiry = Inquiry(self._probes, bundle, plain)

    def serve(self, compute: Callable[[], Any]) -> Any:
        def confirm(entry: Entry) -> Confirmed | bool:
            steps = self._rebuild(entry, asynchronous=False)
            try:
                probe, bundle = next(steps)
                while True:
                    with (check := Run(self.engine)).active():
                        result = probe.ask(bundle)
                    probe, bundle = steps.send(_finding(probe, check, result))
            except Exception as ending:
                return _confirmed(ending)

        decision = self._cache.lookup(self._request, confirm=confirm)
        if isinstance(decision, Hit):
            return self._hit(decision)
        if not isinstance(decision, Miss):
            return compute()
        neighbours = Neighbours(self.question, None)
        try:
            run, trail = self._start(neighbours)
            with run.active():
                response = compute()
            run.passages |= neighbours.passages
            if answer := self._finish(decision, run, trail, response):
                self._cache.admit(decision, answer)
        except BaseException:
            self._cache.abandon(decision)
            raise
        return response

    async def aserve(self, compute: Callable[[], Awaitable[Any]]) -> Any:
        async def confirm(entry: Entry) -> Confirmed | bool:
            steps = self._rebuild(entry, asynchronous=True)
            try:
                probe, bundle = next(steps)
                while True:
                    with (check := Run(self.engine)).active():
                        result = await probe.aask(bundle)
                    probe, bundle = steps.send(_finding(probe, check, result))
            except Exception as ending:
                return _confirmed(ending)

        decision = await self._cache.alookup(self._request, confirm=confirm)
        if isinstance(decision, Hit):
            return self._hit(decision)
        if not isinstance(decision, Miss):
            return await compute()
        loop = asyncio.get_running_loop()
        neighbours = Neighbours(self.question, loop)
        try:
            run, trail = self._start(neighbours)
            with run.active():
                response = await compute()
            await neighbours.finish()
            run.passages |= neighbours.passages
            if answer := self._finish(decision, run, trail, response, loop):
                await self._cache.aadmit(decision, answer)
        except BaseException:
            neighbours.cancel()
            self._cache.abandon(decision)
            raise
        return response

    def _survey(self) -> tuple[Survey, str]:
        synthesizer, attachment = self.synthesizer, self.attachment
        structured = synthesizer and seams.schema_of(synthesizer)
        survey = Survey(self.question, None if structured else synthesizer, not self._checked)
        # With no evidence to compare, whatever steers retrieval must match exactly.
        vouched = [attachment.version, attachment.corpus, self._steering, self.given]
        own = synthesizer if self.instructions is not None else None
        return survey, survey.digest(
            _FORMAT,
            self.engine,
            own,
            sorted(attachment.sources),
            None if self._checked else vouched,
        )

    def _translate(self) -> Request:
        if self._checked:
            self._probes = list(self.find_probes())
        if self.synthesizer:
            self._stream = seams.streams(self.synthesizer)
        survey, context = self._survey()
        for schema in filter(None, map(seams.schema_of, survey.synthesizers)):
            self.attachment.schemas[schema.__qualname__] = schema
        systems = [getattr(llm, "system_prompt", None) for llm in survey.llms]
        templates = survey.instructions() if self.instructions is None else self.instructions
        version = {} if self._checked else {"corpus_version": str(self.attachment.version)}
        by_tool = any(map(seams.answers_by_tool_call, survey.synthesizers))
        return Request(
            self.question,
            context,
            scope={**version, **current_scope()},
            model=llm.metadata.model_name if (llm := survey.llm()) else "",
            instructions="\n".join(dict.fromkeys(filter(None, [*systems, *templates]))),
            temperature=survey.temperature(),
            exact_only=_TOOL_CALL if by_tool else None,
        )

    def _rebuild(
        self, entry: Entry, *, asynchronous: bool
    ) -> Generator[tuple[Probe, QueryBundle], Finding, Confirmed | bool]:
        """Build the entry's response if its evidence stands, so that a hit can't fail later."""
        trail, known = entry.payload["trail"], set(entry.payload["known"])
        live = yield from self._inquiry.check(entry.question, trail, known)
        if live is None:
            return False
        self._rebuilt[entry.id] = responses.unpack(
            entry.text,
            entry.payload,
            [finding.result for finding in live],
            self.attachment.schemas,
            stream=self._stream,
            asynchronous=asynchronous,
        )
        return Confirmed({source for finding in live for source in finding.sources})

    def _hit(self, hit: Hit) -> Any:
        response = self._rebuilt[hit.entry.id]
        response.metadata[responses.MARK] = hit.metadata()
        for outer in active_runs():
            outer.sources.update(hit.entry.sources)
            # Reporting this match as wrong could not reach an answer that was built on it.
            if hit.entry.question != self.question:
                outer.flaws.append(_ON_A_HIT)
        asked = {EventPayload.QUERY_STR.value: self.question}
        answered = {EventPayload.RESPONSE.value: response}
        dispatcher = get_dispatcher(__name__)
        with self._manager.event(CBEventType.QUERY, asked) as query:
            dispatcher.event(SynthesizeStartEvent(query=self.question))
            with self._manager.event(CBEventType.SYNTHESIZE, asked) as synthesis:
                synthesis.on_end(answered)
            dispatcher.event(SynthesizeEndEvent(query=self.question, response=response))
            query.on_end(answered)
        return response

    def _start(self, neighbours: Neighbours) -> tuple[Run, Trail]:
        # The lookup took its ticket already, so the ticket is older than this run's retrieval.
        install(self._manager)
        trail = Trail(self._probes, self.bundle)
        on_search = neighbours.saw if self._checked and self._inquiry.plain else None
        sources = set(self.attachment.sources)
        return Run(self.engine, trail.record, on_search, sources=sources), trail

    def _finish(
        self,
        miss: Miss,
        run: Run,
        trail: Trail,
        response: Any,
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> Answer | None:
        """Return the answer to store, or arrange for that at the end of a stream."""
        try:
            trail.record(self.engine, self.bundle, response)
            answer = self._draft(run, trail, response)
            if isinstance(response, Response | PydanticResponse):
                return answer(responses.text_of(response))
            if isinstance(response, StreamingResponse):
                relay = Relay(self._cache, miss, run, answer, None)
                response.response_gen = relay.relay(response.response_gen)
            elif isinstance(response, AsyncStreamingResponse):
                relay = Relay(self._cache, miss, run, answer, loop)
                response.response_gen = relay.arelay(response.response_gen)
        except Exception:
            # The app has paid for this response, so it gets it whatever its shape.
            return Answer("", flaw=_UNSTORABLE)
        return None

    def _draft(self, run: Run, trail: Trail, response: Any) -> Callable[[str], Answer]:
        """Note all but the text now: the app may change the response while it streams."""
        run.tag(response.source_nodes)
        payload = {**responses.pack(response, trail.nodes()), "trail": trail.as_json()}
        payload["known"] = sorted(run.passages)
        if payload["schema"]:
            self.attachment.schemas[payload["schema"]] = type(response.response)
        if trail.lost or (self._checked and not trail.steps):
            run.flaws.append(_UNSTORABLE)
        if self._survey()[1] != self._request.context:
            run.flaws.append(_UNSTEADY)
        retrieved = [scored for nodes in trail.nodes() for scored in nodes]
        if self.synthesizer and not retrieved and not run.asked_model and not response.source_nodes:
            run.flaws.append(_NO_ANSWER)
        # Rows and sub-answers are no documents: quoting them doesn't make an address public.
        quotable = retrieved or [n for n in response.source_nodes if n.node.ref_doc_id]
        documents = tuple(scored.node.get_content(MetadataMode.ALL) for scored in quotable)
        return partial(_answer, run, payload, documents)


def _answer(run: Run, payload: Any, documents: tuple[str, ...], text: str) -> Answer:
    flaws = list(run.flaws)
    if not all(run.streams.values()):
        flaws.append(replies.TRUNCATED)
    if "Empty Response" in text:
        flaws.append(_NO_ANSWER)
    usage = [replies.tokens(reply) for reply in run.replies.values()]
    return Answer(
        text,
        payload,
        sources=tuple(sorted(run.sources)),
        documents=documents,
        input_tokens=sum(read for read, _ in usage),
        output_tokens=sum(written for _, written in usage),
        flaw=next(iter(flaws), None),
    )


def _finding(probe: Probe, check: Run, result: Any) -> Finding:
    check.tag(result if probe.retrieves else ())
    return Finding(result, check.sources, check.passages)


def _confirmed(ending: Exception) -> Confirmed | bool:
    if isinstance(ending, StopIteration):
        verdict: Confirmed | bool = ending.value
        return verdict
    # If retrieval is broken, the engine's own run is about to say so to the app.
    logger.debug("An entry could not be checked: %s", type(ending).__name__)
    return False
