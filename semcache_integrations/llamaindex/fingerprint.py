"""All of an engine that shapes its answers, by name.

What writes the answer counts in full. What finds its evidence holds the corpus, clients and
counters too, so only its settings do. Engines are mutable, so they are read on each call.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from llama_index.core import PromptHelper, SQLDatabase
from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.base_selector import BaseSelector
from llama_index.core.base.embeddings.base import BaseEmbedding
from llama_index.core.base.llms.base import BaseLLM
from llama_index.core.chat_engine.types import BaseChatEngine
from llama_index.core.indices.base import BaseIndex
from llama_index.core.indices.query.query_transform.base import BaseQueryTransform
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import BaseMemory
from llama_index.core.node_parser import NodeParser
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.prompts import BasePromptTemplate, SelectorPromptTemplate
from llama_index.core.question_gen.types import BaseQuestionGenerator
from llama_index.core.response_synthesizers import BaseSynthesizer
from llama_index.core.schema import BaseNode, MetadataMode
from llama_index.core.tools import ToolMetadata
from llama_index.core.types import BaseOutputParser, BasePydanticProgram
from llama_index.core.vector_stores.types import BasePydanticVectorStore, MetadataFilters

from ..adapters.fingerprint import Fingerprint, fingerprint
from ..errors import ConfigurationError
from ..primitives.digest import digest
from ..primitives.fingerprint import attributes, describe
from ..primitives.text import QUESTION_SLOT
from ..scope import folded, role
from ..types import Reason
from . import private_api
from .recording import Recording

_AROUND_LLM = (
    *(BaseSynthesizer, PromptHelper, BasePromptTemplate),
    *(BaseOutputParser, BasePydanticProgram),
)
_WRITERS = (BaseLLM, *_AROUND_LLM)
_ENGINES = (BaseQueryEngine, BaseChatEngine)
FINDERS = (
    *(BaseRetriever, BaseNodePostprocessor, NodeParser),
    *(BaseSelector, BaseQuestionGenerator, BaseQueryTransform),
)
_SETTINGS = (MetadataFilters, ToolMetadata, BaseEmbedding, BasePydanticVectorStore)
_COMPONENTS = _WRITERS + _ENGINES + FINDERS + _SETTINGS
_SCALARS = (str, int, float)

_FORMATTERS = ("completion_to_prompt", "messages_to_prompt")
_VARIABLE = re.compile(r"\{\{? ?(\w+) ?\}\}?")
_PLACE = re.compile(r"(collection|index|table|schema|database|db)_name|namespace|tenant|ur[il]")
_SIDE_PROMPTS = re.compile("refine|chat_content|chat_summary|condense")

_calling_llms: set[object] = set()


class EngineFingerprint:
    """One walk over an engine, which also gathers what the cache's rules need to know."""

    def __init__(
        self,
        engine: object,
        synthesizer: Any,
        question: str,
        ignore: frozenset[str],
        *,
        checked: bool,
        history: Sequence[ChatMessage] = (),
    ) -> None:
        """Unless evidence is `checked`, all that steers retrieval counts."""
        self._question, self._ignore, self._checked = question, ignore, checked
        self._history = set(map(id, history))
        # Its answers are the same whether or not they are streamed.
        self._either_way = (
            None if synthesizer and private_api.schema_of(synthesizer) else synthesizer
        )
        self._numbers: dict[int, int] = {}
        self._found: dict[int, Fingerprint] = {}
        self._answering: dict[str, Any] = {}
        self._rewriting: list[Any] = []
        self.parts: defaultdict[str, str] = defaultdict(str)
        self.filters = ""
        """Stands for what narrows retrieval and is left out of the parts."""
        self.ignored: list[str] = []
        self.uncacheable: Reason | None = None
        self.synthesizers: list[Any] = []
        self.own_code: type | None = None
        """A class around the LLM whose code is the app's, and so may depend on the caller."""
        for root in filter(None, (synthesizer, engine)):
            self._view(root)
        self.llms = [each for each in self._answering.values() if isinstance(each, BaseLLM)]
        self.models = [self._found[id(llm)] for llm in self.llms]
        """Of the LLMs that write the answer, and not those that help to find its evidence."""

    def instructions(self) -> str:
        """Return the app's words to the LLM, with the question's place marked for the rules."""
        texts = [getattr(llm, "system_prompt", None) for llm in self.llms]
        for name, prompt in self._answering.items():
            if isinstance(prompt, BasePromptTemplate) and not _SIDE_PROMPTS.search(name):
                if isinstance(prompt, SelectorPromptTemplate):
                    prompt = prompt.select(next(iter(self.llms), None))
                names = {"query_str": QUESTION_SLOT, **prompt.kwargs}
                template = prompt.model_copy(update=self._own_messages(prompt)).get_template()
                texts.append(_VARIABLE.sub(lambda m: str(names.get(m[1], m[0])), template))  # noqa: B023
        return "\n".join(dict.fromkeys(filter(None, texts)))

    def as_sent(self, contexts: Sequence[str]) -> str:
        """Stand for what the app's own code makes of these contexts on their way to the LLM."""
        return digest(*(str(text) for context in contexts for text in self._rewritten(context)))

    def _rewritten(self, context: str) -> Iterator[object]:
        for each in self._rewriting:
            if isinstance(each, BasePromptTemplate):
                yield from self._variables(each, context, ignored=False).values()
            else:
                yield each.completion_to_prompt(context)
                yield each.messages_to_prompt([ChatMessage(context)])

    def _view(self, value: Any) -> Mapping[str, Any] | None:
        if isinstance(value, _AROUND_LLM) and private_api.runs_own_code(value):
            self.own_code = type(value)
        if isinstance(value, BaseLLM):
            return self._read(value, "model", None)
        if isinstance(value, BasePromptTemplate):
            return self._read(value, "template", self._template)
        if isinstance(value, (*_ENGINES, BaseSynthesizer)):
            return self._read(value, "engine", self._engine)
        if isinstance(value, FINDERS):
            return self._read(value, "retriever", self._settings)
        if isinstance(value, ChatMessage):
            return {"role": value.role, "blocks": value.blocks}
        if isinstance(value, BaseIndex):
            return {}
        return _place_of(value)

    def _read(self, value: Any, kind: str, choose: Any) -> dict[str, int]:
        """Put a component into the parts of its own kind, and return what stands for it."""
        if id(value) not in self._numbers:
            number = self._numbers[id(value)] = len(self._numbers)
            held = choose and choose(value)

            def view(each: object) -> Mapping[str, Any] | None:
                is_inner_llm = kind == "model" and isinstance(each, BaseLLM)
                return held if each is value or is_inner_llm else self._view(each)

            self._found[id(value)] = found = fingerprint(
                value, ignore=self._ignore, view=view, kind=kind
            )
            self._add(number, found)
            formatters = filter(None, (getattr(value, name, None) for name in _FORMATTERS))
            if kind == "model" and any(map(private_api.is_own, formatters)):
                self._rewriting.append(value)
        return {"number": self._numbers[id(value)]}

    def _add(self, number: int, found: Fingerprint) -> None:
        for name, part in found.parts.items():
            self.parts[name] += f"{number}:{part};"
        self.ignored += found.ignored
        self.uncacheable = self.uncacheable or found.uncacheable

    def _engine(self, engine: Any) -> dict[str, Any]:
        if isinstance(engine, BaseSynthesizer):
            self.synthesizers.append(engine)
            held = attributes(engine)
        else:
            held = self._settings(engine)
        for name, value in held.items():
            self._answering[f"{name} {id(value)}"] = value
        return held | {"streams": engine is not self._either_way and private_api.streams(engine)}

    def _settings(self, owner: object) -> dict[str, Any]:
        held = attributes(owner)
        if self._checked:
            # Callers who may see the same passages share an answer, unless they are two tenants.
            self.filters += describe(
                [held.pop(private_api.DOC_IDS, None), held.get(private_api.FILTERS)]
            )
            held[private_api.FILTERS] = _tenant_filters(held.get(private_api.FILTERS))
        own_scalars_count = not (self._checked and private_api.is_own(owner))
        narrowing = (private_api.FILTERS, private_api.DOC_IDS, private_api.STORE_ARGUMENTS)
        return {
            name: value
            for name, value in held.items()
            if isinstance(_first_of(value), _COMPONENTS)
            or name in narrowing
            or role(name) == "tenant"
            or (own_scalars_count and isinstance(value, _SCALARS))
        }

    def _template(self, prompt: Any) -> dict[str, Any]:
        # The functions may bring in the date, the user or examples, so they are run.
        if values := prompt.kwargs | self._variables(prompt, "", ignored=True):
            found = fingerprint(None, values, ignore=self._ignore, view=self._view, kind="variable")
            found.parts.pop("variable", None)
            self._add(self._numbers[id(prompt)], found)
        if prompt.function_mappings:
            self._rewriting.append(prompt)
        read = dict.fromkeys(("kwargs", "function_mappings", "template_vars"))
        return attributes(prompt) | read | self._own_messages(prompt)

    def _own_messages(self, prompt: Any) -> dict[str, Any]:
        """A chat engine puts the history into its templates."""
        messages = getattr(prompt, "message_templates", ())
        own = [message for message in messages if id(message) not in self._history]
        return {"message_templates": own} if messages else {}

    def _variables(self, prompt: Any, context: str, *, ignored: bool) -> dict[str, str]:
        given = dict.fromkeys(prompt.template_vars, "") | prompt.kwargs
        given |= {"context_str": context, "context_msg": context, "query_str": self._question}
        return {
            name: str(result_of(function, given))
            for name, function in (prompt.function_mappings or {}).items()
            if ignored or folded(name) not in self._ignore
        }


def result_of(function: Callable[..., object], given: Mapping[str, Any]) -> object:
    """Run a prompt's function. One that turns out to call an LLM is never run again."""
    code = getattr(function, "__code__", None) or type(function)
    if code not in _calling_llms:
        with (recording := Recording(code, parent=None)).active():
            result = function(**given)
        if not recording.asked_model:
            return result
        _calling_llms.add(code)
    raise ConfigurationError(
        "A prompt function calls an LLM, so checking an answer would add calls. Attach the LLM."
    )


def corpus_digest(engine: object) -> str:
    """Tell one engine's data from another's, where no evidence will. Slow, so it is taken once."""
    return describe(engine, view=_corpus)


def _corpus(value: Any) -> Mapping[str, Any] | None:
    if isinstance(value, (*_WRITERS, BaseMemory)):
        return {}
    if isinstance(value, BaseNode):
        return {"content": value.get_content(MetadataMode.ALL)}
    if isinstance(value, BaseIndex):
        store = getattr(value, "vector_store", None)
        if store is not None and store.stores_text:
            return {"store": store}
        return {"hashes": set(value.docstore.get_all_document_hashes())}
    if isinstance(value, SQLDatabase):
        return {"url": str(value.engine.url), "tables": set(value.get_usable_table_names())}
    if (place := _place_of(value)) is not None:
        return place
    held = attributes(value)
    if isinstance(value, _COMPONENTS):
        if (ids := held.get(private_api.NODE_IDS)) and (docs := private_api.docstore_of(value)):
            # Node ids differ with each ingestion.
            held[private_api.NODE_IDS] = {docs.get_document_hash(id_) or id_ for id_ in ids}
        # A list of nodes may be longer than what one description reads.
        return {
            name: [describe(each, view=_corpus) for each in item]
            if isinstance(item, list) and isinstance(_first_of(item), BaseNode)
            else item
            for name, item in held.items()
        }
    if hasattr(value, "model_fields_set") or hasattr(value, "__dataclass_fields__"):
        return None
    # Anything else may be a client, whose state changes from one process to the next.
    return {name: item for name, item in held.items() if isinstance(item, _SCALARS)}


def _place_of(value: Any) -> dict[str, Any] | None:
    """Say which model or collection this is, and nothing of its client or its contents."""
    if isinstance(value, BaseEmbedding):
        return {"model": value.model_name}
    if isinstance(value, BasePydanticVectorStore):
        return {name: item for name, item in vars(value).items() if _PLACE.fullmatch(name)}
    if type(value).__module__ == PromptHelper.__module__:
        return {name: item for name, item in vars(value).items() if isinstance(item, _SCALARS)}
    return None


def _tenant_filters(filters: Any) -> Any:
    if not isinstance(filters, MetadataFilters):
        return filters
    kept = [
        _tenant_filters(each) if isinstance(each, MetadataFilters) else each
        for each in filters.filters
        if isinstance(each, MetadataFilters) or role(each.key) == "tenant"
    ]
    return [each for each in kept if each] or None


def _first_of(value: Any) -> Any:
    items = value.values() if isinstance(value, dict) else value
    return next(iter(items), None) if isinstance(value, list | tuple | dict) else value
