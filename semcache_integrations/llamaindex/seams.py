"""All that relies on the private parts of LlamaIndex's engines (0.14.26 and later 0.14.x).

The tests run every engine named here, so a release that moves one of these seams fails them.
"""

from collections.abc import Callable, Iterator
from functools import partial
from inspect import getattr_static
from typing import Any

from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.chat_engine import (
    CondensePlusContextChatEngine,
    CondenseQuestionChatEngine,
    ContextChatEngine,
)
from llama_index.core.llms.structured_llm import StructuredLLM
from llama_index.core.query_engine import (
    CitationQueryEngine,
    RetrieverQueryEngine,
    RouterQueryEngine,
    SubQuestionQueryEngine,
    TransformQueryEngine,
)
from llama_index.core.response_synthesizers.context_only import ContextOnly
from llama_index.core.retrievers import VectorIndexRetriever
from llama_index.core.schema import MetadataMode, QueryBundle
from llama_index.core.types import PydanticProgramMode

from ..errors import ConfigurationError
from .evidence import Nodes, Probe, contents

STEPS = frozenset({"query", "aquery", "_select", "_aselect", "generate", "agenerate", "_run"})
"""The spans in which an engine, a selector, a question generator or a transform is asked."""
ANSWERING = STEPS | {
    *("_query", "_aquery", "custom_query", "acustom_query"),
    *("retrieve", "aretrieve", "_retrieve", "_aretrieve"),
    *("_postprocess_nodes", "_apostprocess_nodes"),
}
"""Where the app's own parts of an engine do their work, and so write their counters and logs."""
SEARCHES = ("_retrieve", "_aretrieve")
CHAT_METHODS = ("chat", "stream_chat", "achat", "astream_chat")
GET_NODES, AGET_NODES, GET_SYNTHESIZER = "_get_nodes", "_aget_nodes", "_get_response_synthesizer"
STREAMING = "_streaming"
NODE_IDS = "_node_ids"
RESTRICTIONS = ("_doc_ids", "_kwargs")
"""Beside filters, what narrows a VectorIndexRetriever. Its node ids differ with each ingestion."""
WRAPPED_MODELS = ("_llm", "_model")
"""Where an LLM that adapts another library's keeps that one."""

_QUERY_METHODS = ("query", "aquery", "_query", "_aquery")


def original(engine: object) -> Any:
    """Return the engine's class as it was before `attach`."""
    return vars(type(engine)).get("__semcache_original__", type(engine))


def from_library(value: object) -> bool:
    return type(value).__module__.startswith("llama_index.")


def query_methods(kind: type[Any]) -> tuple[str, str]:
    """Name the methods to wrap. Below `query`, tracers see a hit with no help from us."""
    standard = getattr_static(kind, "query") is vars(BaseQueryEngine)["query"]
    return ("_query", "_aquery") if standard else ("query", "aquery")


def is_context_chat(engine: object) -> bool:
    kinds = ContextChatEngine, CondensePlusContextChatEngine
    return any(_runs_as(engine, kind, CHAT_METHODS) for kind in kinds)


def condensed_engine(engine: object) -> Any:
    """Return the query engine behind a condense-question chat engine, or None for any other."""
    return engine._query_engine if isinstance(engine, CondenseQuestionChatEngine) else None


def synthesizer_of(engine: Any) -> Any:
    """Return the synthesizer whose response the engine returns as it is, if there is one."""
    kinds = RetrieverQueryEngine, CitationQueryEngine, SubQuestionQueryEngine
    known = any(_runs_as(engine, kind, _QUERY_METHODS) for kind in kinds)
    return engine._response_synthesizer if known else None


def streams(synthesizer: Any) -> bool:
    return bool(synthesizer._streaming) and not isinstance(synthesizer, ContextOnly)


def llm_of(synthesizer: Any) -> Any:
    return synthesizer._llm


def docstore_of(retriever: object) -> Any:
    return getattr(retriever, "_docstore", None)


def search(retriever: VectorIndexRetriever, bundle: QueryBundle) -> Nodes:
    """Search the store, below callbacks and whatever a subclass adds."""
    return VectorIndexRetriever._retrieve(retriever, bundle)


async def asearch(retriever: VectorIndexRetriever, bundle: QueryBundle) -> Nodes:
    return await VectorIndexRetriever._aretrieve(retriever, bundle)


def schema_of(synthesizer: Any) -> Any:
    llm = synthesizer._llm
    return llm.output_cls if isinstance(llm, StructuredLLM) else synthesizer._output_cls


def answers_by_tool_call(synthesizer: Any) -> bool:
    llm = synthesizer._llm
    llm = llm.llm if isinstance(llm, StructuredLLM) else llm
    return bool(
        schema_of(synthesizer)
        and llm.metadata.is_function_calling_model
        and llm.pydantic_program_mode != PydanticProgramMode.LLM
        and not getattr(llm, "_should_use_structure_outputs", bool)()
    )


def chat_instructions(engine: Any, synthesizer: Any) -> list[str]:
    """Return what the app tells the LLM, without the history that the same template holds."""
    system = synthesizer._text_qa_template.message_templates[0]
    return [str(message.content) for message in (system, *getattr(engine, "_prefix_messages", ()))]


def chat_probe(engine: Any, fallback: Nodes) -> Probe:
    kind = original(engine)

    def ask(bundle: QueryBundle) -> Nodes:
        return kind._get_nodes(engine, bundle.query_str) or fallback

    async def aask(bundle: QueryBundle) -> Nodes:
        return await kind._aget_nodes(engine, bundle.query_str) or fallback

    return Probe(engine, ask, aask, contents)


def probes(engine: Any) -> Iterator[Probe]:
    """Yield every step that decides what an answer rests on, or raise if one is hidden."""
    runs_as = partial(_runs_as, engine, methods=_QUERY_METHODS)
    children = []
    if runs_as(RetrieverQueryEngine):
        yield Probe(engine, engine.retrieve, engine.aretrieve, _as_read_by(engine))
    elif runs_as(CitationQueryEngine):
        yield _citations(engine)
    elif runs_as(SubQuestionQueryEngine):
        children = list(engine._query_engines.values())
        yield from _planner(
            engine._question_gen,
            lambda bundle: engine._question_gen.generate(engine._metadatas, bundle),
            lambda plan: [repr([q.tool_name for q in plan]), *(q.sub_question for q in plan)],
            lambda bundle: engine._question_gen.agenerate(engine._metadatas, bundle),
        )
    elif runs_as(RouterQueryEngine):
        children = engine._query_engines
        yield from _planner(
            engine._selector,
            lambda bundle: engine._selector.select(engine._metadatas, bundle),
            lambda plan: [repr(plan.inds)],
            lambda bundle: engine._selector.aselect(engine._metadatas, bundle),
        )
    elif runs_as(TransformQueryEngine):
        children = [engine._query_engine]

        def transform(bundle: QueryBundle) -> Any:
            return engine._query_transform.run(bundle, metadata=engine._transform_metadata)

        async def atransform(bundle: QueryBundle) -> Any:
            return transform(bundle)

        yield from _planner(
            engine._query_transform,
            transform,
            lambda plan: ["", plan.query_str, repr(plan.custom_embedding_strs)],
            atransform,
        )
    else:
        raise ConfigurationError(
            f"The cache can't check whether an answer of {type(engine).__name__} still stands, "
            "because it can't repeat that engine's retrieval. To cache whole queries until they "
            'expire or are invalidated, pass attach(engine, cache, corpus_version="1"), and change '
            "the version when the data changes. Or attach only the retriever engines inside it."
        )
    for child in children:
        yield from probes(child)


def _as_read_by(engine: Any) -> "partial[list[str]]":
    synthesizer = engine._response_synthesizer
    # An app's own synthesizer may read the metadata that is hidden from the LLM.
    mode = MetadataMode.LLM if from_library(synthesizer) else MetadataMode.ALL
    return partial(contents, mode=mode, media=synthesizer._multimodal)


def _citations(engine: Any) -> Probe:
    def ask(bundle: QueryBundle) -> Any:
        return engine._create_citation_nodes(engine.retrieve(bundle))

    async def aask(bundle: QueryBundle) -> Any:
        return engine._create_citation_nodes(await engine.aretrieve(bundle))

    return Probe(engine, ask, aask, partial(_as_read_by(engine), numbered=True))


def _planner(
    planner: object,
    ask: Callable[[QueryBundle], Any],
    marks: Callable[[Any], list[str]],
    aask: Callable[[QueryBundle], Any],
) -> Iterator[Probe]:
    # LlamaIndex's own planners depend only on the question and the namespace, and cost an LLM
    # call. An app's may depend on who is asking, so it is asked again.
    if not from_library(planner):
        yield Probe(planner, ask, aask, marks, retrieves=False)


def _runs_as(engine: object, kind: type, methods: tuple[str, ...]) -> bool:
    """A subclass that replaces one of these methods may answer from anything."""
    below = original(engine).__mro__
    return kind in below and not any(
        name in vars(subclass) for subclass in below[: below.index(kind)] for name in methods
    )
