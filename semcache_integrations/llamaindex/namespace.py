"""The counterpart of LangChain's `llm_string`: all of an engine that shapes its answers.

`to_payload()` says too little and `to_dict()` holds keys, so this walks the engine itself. Engines
are mutable, so it does that on each call. Only a hash of the description leaves this file.
"""

import inspect
import json
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass
from enum import Enum
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType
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
from llama_index.core.prompts import BasePromptTemplate
from llama_index.core.question_gen.types import BaseQuestionGenerator
from llama_index.core.response_synthesizers import BaseSynthesizer
from llama_index.core.schema import BaseNode, MetadataMode
from llama_index.core.tools import ToolMetadata
from llama_index.core.types import BaseOutputParser, BasePydanticProgram
from llama_index.core.vector_stores.types import BasePydanticVectorStore, MetadataFilters
from pydantic import BaseModel

from ..adapters.classes import reach
from ..adapters.plain import outline, plain
from ..primitives.digest import digest
from . import seams
from .identity import identity_of, is_provided, without_transport

# What writes the answer is described in full. What finds its evidence holds the corpus, clients
# and counters too, so only its settings are.
_WRITERS = (BaseLLM, BasePromptTemplate, BaseSynthesizer, BaseOutputParser, BasePydanticProgram)
_ENGINES = (BaseQueryEngine, BaseChatEngine)
_FINDERS = (
    *(BaseRetriever, BaseNodePostprocessor, NodeParser),
    *(BaseSelector, BaseQuestionGenerator, BaseQueryTransform),
)
_SETTINGS = (MetadataFilters, ToolMetadata, PromptHelper, BaseEmbedding, BasePydanticVectorStore)
_PARTS = _WRITERS + _ENGINES + _FINDERS + _SETTINGS
_SCALARS = (str, int, float, type(None))

_NOISE = re.compile(
    r"_?(callback_manager|verbose|use_async|template_vars|rate_limiter|(n_|num_)?calls|call_count)"
)
_PLACE = re.compile(r"(collection|index|table|schema|database|db)_name|namespace|tenant|ur[il]")
_SIDE_PROMPTS = re.compile("refine|chat_content|chat_summary|condense")


@dataclass
class Survey:
    """One walk over an engine, which also gathers what the cache's rules need to know."""

    question: str = ""
    either_way: object = None
    """A synthesizer whose answers are the same whether or not they are streamed."""
    unchecked: bool = False
    """No evidence will be compared, so the settings of the app's own classes count too."""
    llms: list[Any] = field(default_factory=list)
    synthesizers: list[Any] = field(default_factory=list)
    prompts: list[Any] = field(default_factory=list)
    _path: list[object] = field(default_factory=list)

    def digest(self, *values: object) -> str:
        return digest(json.dumps([self._describe(value) for value in values]))

    def instructions(self) -> list[str]:
        """Return the answering templates' words, with the question's place marked for the rules."""
        texts = []
        for prompt in self.prompts:
            names = {"query_str": "{question}", **prompt.kwargs}
            fill = partial(_fill, names)
            texts.append(re.sub(r"\{\{? ?(\w+) ?\}\}?", fill, prompt.get_template(self.llm())))
        return texts

    def llm(self) -> Any:
        """Return the LLM that writes the answer, as far as that can be told."""
        return next(iter([*map(seams.llm_of, self.synthesizers), *self.llms]), None)

    def temperature(self) -> float | None:
        return max((t for t in map(_chosen_temperature, self.llms) if t is not None), default=None)

    def _describe(self, value: Any, name: str = "") -> Any:
        if isinstance(value, Enum):
            return self._describe(value.value)
        if isinstance(value, _SCALARS):
            return value
        if any(value is outer for outer in self._path):
            return "cycle"
        self._path.append(value)
        try:
            return self._structure(value, name)
        finally:
            self._path.pop()

    def _structure(self, value: Any, name: str) -> Any:
        describe = self._describe
        if isinstance(value, Mapping):
            return [[str(key), describe(value[key])] for key in sorted(value, key=str)]
        if isinstance(value, list | tuple):
            return [describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(json.dumps(describe(item)) for item in value)
        if isinstance(value, type):
            return _class(value)
        if isinstance(value, FunctionType | MethodType | CodeType | partial):
            return describe(self._code(value))
        kind = f"{type(value).__module__}.{type(value).__qualname__}"
        fields = self._fields(value, name)
        if fields is None:
            if " at 0x" not in (text := str(value)):
                return [kind, text]
            fields = self._plain(_attributes(value))
        names = sorted(name for name in fields if not _NOISE.fullmatch(name))
        return [kind, {name: describe(fields[name], name) for name in names}]

    def _fields(self, value: Any, name: str) -> dict[str, Any] | None:
        if isinstance(value, ChatMessage):
            # The rest of a message is ids and usage, which differ between equal histories.
            calls = value.additional_kwargs.get("tool_calls")
            return {"role": value.role, "blocks": value.blocks, "tool_calls": calls}
        if isinstance(value, BaseEmbedding):
            return {"model": value.model_name}
        if isinstance(value, BasePydanticVectorStore):
            return without_transport({k: v for k, v in vars(value).items() if _PLACE.fullmatch(k)})
        if isinstance(value, BaseLLM):
            return self._llm(value)
        if isinstance(value, _ENGINES + _FINDERS):
            return {k: v for k, v in _attributes(value).items() if self._counts(value, k, v)}
        if not (isinstance(value, (*_PARTS, BaseModel)) or is_dataclass(value)):
            return None
        fields = _attributes(value)
        if isinstance(value, BasePromptTemplate):
            fields["hooks"] = self._hooks(value)
            if self._answering() and not _SIDE_PROMPTS.search(name):
                self.prompts.append(value)
        elif isinstance(value, BaseSynthesizer) and self._answering():
            self.synthesizers.append(value)
        if value is self.either_way:
            del fields[seams.STREAMING]
        return fields

    def _plain(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Choose among the attributes of an object of no known kind."""
        # A template can print any of them. Elsewhere, all but the names may be a client's state.
        if any(isinstance(outer, BasePromptTemplate) for outer in self._path):
            return fields
        return without_transport(
            {name: value for name, value in fields.items() if isinstance(value, str)}
        )

    def _counts(self, owner: object, name: str, value: Any) -> bool:
        items = value.values() if isinstance(value, dict) else value
        first = next(iter(items), None) if isinstance(value, list | tuple | dict) else value
        if isinstance(first, _PARTS) or name in seams.RESTRICTIONS:
            return True
        if seams.from_library(owner):
            return isinstance(value, _SCALARS)
        if not (self.unchecked and isinstance(value, _SCALARS)):
            return False
        return name not in reach(seams.original(owner), seams.ANSWERING).written

    def _answering(self) -> bool:
        return not any(
            isinstance(outer, (*_FINDERS, BasePromptTemplate)) for outer in self._path[:-1]
        )

    def _llm(self, llm: Any) -> dict[str, Any]:
        if self._answering():
            self.llms.append(llm)
        # First, since some LLMs fill in their fields when asked for it.
        fields = {"metadata": llm.metadata}
        provided = partial(is_provided, type(llm))
        fields |= without_transport({k: v for k, v in vars(llm).items() if provided(k)})
        fields["own attributes"] = identity_of(llm).describe(llm)
        for name in filter(provided, seams.WRAPPED_MODELS):
            if isinstance(inner := getattr(llm, name, None), BaseModel):
                fields[name] = {type(inner).__name__: without_transport(vars(inner))}
            elif isinstance(path := getattr(inner, "name_or_path", inner), str):
                fields[name] = path
        return fields

    def _hooks(self, prompt: Any) -> list[str]:
        """Run the prompt's functions, which may bring in the date, the user or examples."""
        blanks = dict.fromkeys([*prompt.template_vars, "context_str", "context_msg"], "")
        given = {**blanks, **prompt.kwargs, "query_str": self.question}
        return [str(hook(**given)) for hook in (prompt.function_mappings or {}).values()]

    def _code(self, value: Any) -> list[Any]:
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, MethodType):
            owner = value.__self__
            described = seams.from_library(owner) or isinstance(owner, _PARTS)
            return [value.__func__, None if described else self._held({"self": owner})]
        if isinstance(value, CodeType):
            return [value.co_code.hex(), value.co_consts, value.co_names]
        held = inspect.getclosurevars(value).nonlocals
        if (value.__module__ or "").startswith("llama_index."):
            return [value.__module__, value.__qualname__, _scalars(held)]
        # Every lambda has the same name.
        return [value.__code__, value.__defaults__, self._held(held)]

    def _held(self, variables: Mapping[str, Any]) -> Any:
        # A prompt's functions are run, so what they return speaks for the objects that they hold.
        if any(isinstance(outer, BasePromptTemplate) for outer in self._path):
            return _scalars(variables)
        return repr(plain(variables, outline))


class CorpusSurvey(Survey):
    """Tells one engine's data from another's, where no evidence will. Slow, so it is taken once."""

    def _fields(self, value: Any, name: str) -> dict[str, Any] | None:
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
            return {"url": value.engine.url, "tables": set(value.get_usable_table_names())}
        fields = super()._fields(value, name)
        if fields and fields.get(seams.NODE_IDS) and (docstore := seams.docstore_of(value)):
            ids = fields[seams.NODE_IDS]
            fields[seams.NODE_IDS] = {docstore.get_document_hash(id_) or id_ for id_ in ids}
        return fields

    def _plain(self, fields: dict[str, Any]) -> dict[str, Any]:
        return _scalars(fields)

    def _counts(self, owner: object, name: str, value: Any) -> bool:
        return True

    def _held(self, variables: Mapping[str, Any]) -> Any:
        return variables


def _scalars(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if isinstance(value, _SCALARS)}


def _attributes(value: Any) -> dict[str, Any]:
    fields = dict(getattr(value, "__dict__", ()))
    if isinstance(value, BaseModel):
        fields |= value.model_extra or {}
        if isinstance(value, _ENGINES) and not seams.from_library(value):
            fields |= value.__pydantic_private__ or {}
    return fields


@lru_cache(maxsize=256)
def _class(kind: type) -> str:
    schema = kind.model_json_schema() if issubclass(kind, BaseModel) else kind.__module__
    return digest(kind.__qualname__, json.dumps(schema))


def _fill(names: Mapping[str, object], match: re.Match[str]) -> str:
    return str(names.get(match[1], match[0]))


def _chosen_temperature(llm: Any) -> float | None:
    """Return the temperature if the app set it, and not the class or a model that forces one."""
    chosen = (getattr(llm, "additional_kwargs", None) or {}).get("temperature")
    if chosen is None and "temperature" in llm.model_fields_set:
        parameter = inspect.signature(type(llm).__init__).parameters.get("temperature")
        forced = getattr(sys.modules.get("llama_index.llms.openai.utils"), "O1_MODELS", ())
        default = parameter.default if parameter else None
        if llm.temperature != default and getattr(llm, "model", None) not in forced:
            chosen = llm.temperature
    return chosen if isinstance(chosen, int | float) else None
