"""All that relies on the private parts of LlamaIndex (0.14.10 and later 0.14.x).

The tests run everything named here, so a release that moves one of these fails them.
"""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from inspect import getattr_static, getclosurevars, isfunction
from types import FunctionType, MethodType
from typing import Any

from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.chat_engine import (
    CondensePlusContextChatEngine,
    CondenseQuestionChatEngine,
    ContextChatEngine,
)
from llama_index.core.indices.struct_store.sql_query import BaseSQLTableQueryEngine
from llama_index.core.llms.structured_llm import StructuredLLM
from llama_index.core.postprocessor import LLMRerank
from llama_index.core.query_engine import (
    CitationQueryEngine,
    RetrieverQueryEngine,
    RouterQueryEngine,
    SubQuestionQueryEngine,
    TransformQueryEngine,
)
from llama_index.core.response_synthesizers.context_only import ContextOnly
from llama_index.core.retrievers import NLSQLRetriever, VectorIndexRetriever
from llama_index.core.schema import QueryBundle
from llama_index.core.types import PydanticProgramMode

from ..adapters.subclasses import original
from ..errors import ConfigurationError
from ..primitives.clients import is_library
from .evidence import Probe, contents
from .recording import Nodes

STEPS = frozenset({"query", "aquery", "_select", "_aselect", "generate", "agenerate", "_run"})
"""The spans in which an engine, a selector, a question generator or a transform is asked."""
SEARCHES = {"_retrieve": False, "_aretrieve": True}
"""The spans in which a retriever searches, and whether each is asynchronous."""
CHAT_METHODS = ("chat", "stream_chat", "achat", "astream_chat")
GET_NODES = ("_get_nodes", "_aget_nodes")
CONDENSE = ("_condense_question", "_acondense_question")
GET_SYNTHESIZER = "_get_response_synthesizer"
NODE_IDS, FILTERS, DOC_IDS, STORE_ARGUMENTS = "_node_ids", "_filters", "_doc_ids", "_kwargs"
"""What narrows a VectorIndexRetriever."""

_FUNCTIONS = FunctionType, MethodType, partial
_QUERY_METHODS = (
    *("query", "aquery", "_query", "_aquery"),
    *("_query_subq", "_aquery_subq", "_construct_node"),
)


def is_own(value: object) -> bool:
    return not str(getattr(value, "__module__", "")).startswith("llama_index.")


def runs_own_code(value: object) -> bool:
    """Whether the app has replaced a method of the library's, or given the object a function."""
    bases = type(value).__mro__
    methods = {n for b in bases if is_library(b) for n, m in vars(b).items() if isfunction(m)}
    own = {name for base in bases[:-1] if not is_library(base) for name in vars(base)}
    held = [each for each in vars(value).values() if isinstance(each, _FUNCTIONS)]
    held += [condition for condition, _ in getattr(value, "conditionals", None) or ()]
    is_replaced = bool(own & methods - {"__init__", "__init_subclass__", "model_post_init"})
    return is_replaced or any(map(is_own, held))


def swallowed_error(instance: object, result: Any) -> Exception | None:
    """A SQL engine catches the error in the model's query, and goes on with it as a passage."""
    if isinstance(instance, LLMRerank) and result == []:
        # It takes a reply that it can't read for "none is relevant".
        return RuntimeError()
    if not isinstance(instance, BaseSQLTableQueryEngine | NLSQLRetriever):
        return None
    nodes = getattr(result, "source_nodes", result)
    return RuntimeError() if any(n.get_content().startswith("Error: ") for n in nodes) else None


def state_of(context: Any) -> object:
    """Return what a workflow keeps, to threads too. None if reading it might have to wait."""
    if type(context.store).__name__ == "InMemoryStateStore":
        try:
            context.store.get_state().send(None)
        except StopIteration as read:
            return read.value
    return None


def is_restored(arguments: Mapping[str, object]) -> bool:
    """Whether a span's arguments are those of a workflow that goes on from a saved `Context`."""
    return "init_state" in arguments and arguments.get("start_event") is None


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


def streams(value: Any) -> bool:
    streaming = getattr(value, "_streaming", None) or getattr(value, "streaming", None)
    return streaming is True and not isinstance(value, ContextOnly)


def llm_of(synthesizer: Any) -> Any:
    return synthesizer._llm


def docstore_of(retriever: object) -> Any:
    return getattr(retriever, "_docstore", None)


def store_search(
    retriever: VectorIndexRetriever,
    bundle: QueryBundle,
    count: int,
    embeddings: Mapping[tuple[int, str], list[float]],
    asynchronous: bool,
) -> Callable[[], Any]:
    """Return a search of the store alone, which embeds nothing and of which no tracer hears."""
    wide = copy.copy(retriever)
    wide.similarity_top_k = count
    embedding = bundle.embedding or embeddings.get((id(wide._embed_model), bundle.query_str))
    kind = VectorIndexRetriever
    search = kind._aget_nodes_with_embeddings if asynchronous else kind._get_nodes_with_embeddings
    return partial(search, wide, replace(bundle, embedding=embedding))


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


def is_output_tool(tool: Any) -> bool:
    """Whether a tool only stands for the class that a Pydantic program is to fill in."""
    function = getattr(tool, "real_fn", None)
    return getattr(function, "__module__", "") == "llama_index.core.program.function_program"


def mcp_origin(tool: object) -> tuple[Any, str] | None:
    """Return the McpToolSpec that made a tool, and the server's name for the tool."""
    function: Any = getattr(tool, "real_fn", None)
    if getattr(function, "__module__", "") != "llama_index.tools.mcp.base":
        return None
    held = getclosurevars(function).nonlocals
    return (held["self"], held["tool_name"]) if held.keys() >= {"self", "tool_name"} else None


def planned_tools(engine: object) -> list[str]:
    """A sub-question engine's plan names its query engines as a written tool call would."""
    engines = engine._query_engines if isinstance(engine, SubQuestionQueryEngine) else {}
    return [name for name in engines if name]


def condenses(engine: object) -> bool:
    return isinstance(engine, CondensePlusContextChatEngine) and not engine._skip_condense


def condensing_template(engine: Any) -> str:
    prompt = getattr(engine, "_condense_question_prompt", None) or engine._condense_prompt_template
    return str(prompt.format(chat_history="", question=""))


def chat_probe(engine: Any, fallback: Nodes) -> Probe:
    kind = original(engine)
    return Probe(
        engine,
        lambda bundle: kind._get_nodes(engine, bundle.query_str),
        lambda bundle: kind._aget_nodes(engine, bundle.query_str),
        contents,
        prepare=lambda found: found or fallback,
    )


def retrieval_probe(engine: Any, *methods: str) -> Probe | None:
    """Return None for an engine that does more than retrieve and synthesize, in `methods` too."""
    runs_as = partial(_runs_as, engine, methods=(*_QUERY_METHODS, *methods))
    if not (cites := runs_as(CitationQueryEngine)) and not runs_as(RetrieverQueryEngine):
        return None
    media = getattr(engine._response_synthesizer, "_multimodal", False)
    marks = partial(contents, media=media, numbered=cites)
    probe = Probe(engine, engine.retrieve, engine.aretrieve, marks)
    return replace(probe, prepare=engine._create_citation_nodes) if cites else probe


def probes(engine: Any) -> Iterator[Probe]:
    """Yield every step that decides what an answer rests on, or raise if one is hidden."""
    runs_as = partial(_runs_as, engine, methods=_QUERY_METHODS)
    if probe := retrieval_probe(engine):
        yield probe
        return
    if runs_as(SubQuestionQueryEngine):
        planner, children = engine._question_gen, engine._query_engines.values()
        ask, aask = (partial(m, engine._metadatas) for m in (planner.generate, planner.agenerate))
    elif runs_as(RouterQueryEngine):
        planner, children = engine._selector, engine._query_engines
        ask, aask = (partial(m, engine._metadatas) for m in (planner.select, planner.aselect))
    elif runs_as(TransformQueryEngine):
        planner, children = engine._query_transform, [engine._query_engine]
        ask = aask = partial(planner.run, metadata=engine._transform_metadata)
    else:
        raise ConfigurationError(
            f"The cache can't check whether an answer of {type(engine).__name__} still stands, "
            "because it can't repeat that engine's retrieval. To cache whole queries until they "
            'expire or are invalidated, pass attach(engine, cache, corpus_version="1"), and change '
            "the version when the data changes. Or attach its LLM, or the engines inside it."
        )
    # LlamaIndex's own planners depend only on the question and the namespace, and cost an LLM
    # call. An app's may depend on who is asking, so it is asked again.
    if is_own(planner):
        yield Probe(planner, ask, aask, _plan_marks, retrieves=False)
    for child in children:
        yield from probes(child)


def _plan_marks(plan: Any) -> list[str]:
    """The engines that a plan chooses, and then the words that it asks them."""
    if isinstance(plan, QueryBundle):
        return ["", plan.query_str, repr(plan.custom_embedding_strs)]
    if hasattr(plan, "inds"):
        return [repr(plan.inds)]
    return [repr([each.tool_name for each in plan]), *(each.sub_question for each in plan)]


def _runs_as(engine: object, kind: type, methods: tuple[str, ...]) -> bool:
    """A subclass that replaces one of these methods may answer from anything."""
    below = original(engine).__mro__
    return kind in below and not any(
        name in vars(subclass) for subclass in below[: below.index(kind)] for name in methods
    )
