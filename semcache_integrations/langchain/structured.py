"""Structured output, which may travel as a tool call that nobody runs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..adapters.tools import ToolCall
from .call import CallOrigin


class OutputFormat(NamedTuple):
    schema: object
    tool_names: Sequence[str]
    """The tools that only carry the output."""
    needs_tool: bool
    is_valid: Callable[[Sequence[ToolCall]], bool] = lambda _: True

    def is_carried_by(self, calls: Sequence[ToolCall]) -> bool:
        return all(call.name in self.tool_names for call in calls)


def output_format_of(origin: CallOrigin, offered: frozenset[str]) -> OutputFormat | None:
    """The format that `with_structured_output` tells tracers about, or else the agent's."""
    if not (declared := origin.options.get("ls_structured_output_format")):
        return _agent_format(origin.strategy)
    only_tool = declared.get("kwargs", {}).get("method") == "function_calling"
    names = sorted(offered) if only_tool and offered else [declared["schema"].get("title")]
    return OutputFormat(declared, names, only_tool)


def _agent_format(strategy: Any) -> OutputFormat | None:
    """The format of an agent's `ToolStrategy`, whose schemas are bound beside its real tools."""
    specs = {spec.name: spec for spec in getattr(strategy, "schema_specs", ())}

    def is_valid(calls: Sequence[ToolCall]) -> bool:
        from langchain.agents.structured_output import OutputToolBinding

        # The agent takes output that is invalid, or given twice, as a reason to ask again.
        arguments: Any = calls[0].arguments
        try:
            OutputToolBinding.from_schema_spec(specs[calls[0].name]).parse(arguments)
        except ValueError:
            return False
        return len(calls) == 1

    return OutputFormat(sorted(specs), sorted(specs), True, is_valid) if specs else None
