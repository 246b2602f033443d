"""The tools that a call offers its model, and which of them only read."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from ..adapters.tools import is_marked_read_only
from .internals import RETRIEVER_TOOL_ARGUMENT, is_retriever_tool

TOOL_ARGUMENTS = ("tools", "tool_choice", "functions", "function_call", "toolConfig", "tool_config")


class OfferedTools(NamedTuple):
    names: frozenset[str] = frozenset()
    read_only: frozenset[str] = frozenset()
    """Those whose calls may be replayed. One that is only named in the prompt may be among them."""


def as_schemas(tools: object) -> object:
    """A custom model may be bound to the tools themselves, whose insides the model never sees."""
    if not isinstance(tools, list | tuple):
        return tools
    return [
        convert_to_openai_tool(t) if callable(t) or isinstance(t, BaseTool) else t for t in tools
    ]


def offered_tools(
    schemas: Iterable[object], known: Iterable[object], declared: Collection[str]
) -> OfferedTools:
    """`known` are the tools that may run a call, and `declared` what the app says only reads."""
    only_reads = {name: _is_retrieval(s) for each in schemas if each for name, s in _named(each)}
    names = frozenset(only_reads)
    tools = [tool for tool in known if isinstance(tool, BaseTool)]
    # The tool itself outranks its schema, and every tool of one name must only read.
    only_reads |= {tool.name: True for tool in tools}
    for tool in tools:
        only_reads[tool.name] &= is_retriever_tool(tool) or is_marked_read_only(tool.metadata)
    read_only = {name for name, is_so in only_reads.items() if is_so}.union(declared)
    return OfferedTools(names, frozenset(read_only & names if names else read_only))


def _named(value: object) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Find each tool's schema, however deep its provider wraps it."""
    if isinstance(value, Mapping) and isinstance(value.get("name"), str):
        yield value["name"], value
    elif isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _named(inner)


def _is_retrieval(schema: Mapping[str, Any]) -> bool:
    holders: Sequence[Any] = [*schema.values(), schema.get("inputSchema", {}).get("json")]
    for holder in holders:
        match holder:
            case {"properties": {"query": {"description": str(description)}, **others}}:
                return description == RETRIEVER_TOOL_ARGUMENT and not others
    return False
