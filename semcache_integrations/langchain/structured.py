"""Structured output, which may travel as a tool call that nobody runs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from langchain_core.messages import ToolCall


class OutputFormat(NamedTuple):
    schema: object
    is_output: Callable[[Sequence[ToolCall]], bool]
    """Whether these tool calls only carry the output."""


def declared_format(options: Mapping[str, Any]) -> OutputFormat | None:
    """The format that `with_structured_output` tells tracers about."""
    if not (declared := options.get("ls_structured_output_format")):
        return None
    only_tool = declared.get("kwargs", {}).get("method") == "function_calling"
    return OutputFormat(
        declared,
        lambda calls: only_tool or all(c["name"] == declared["schema"].get("title") for c in calls),
    )


def agent_format(strategy: Any) -> OutputFormat | None:
    """The format of an agent's `ToolStrategy`, whose schemas are bound beside its real tools."""
    specs = {spec.name: spec for spec in getattr(strategy, "schema_specs", ())}

    def is_output(calls: Sequence[ToolCall]) -> bool:
        from langchain.agents.structured_output import OutputToolBinding

        # The agent takes output that is invalid, or given twice, as a reason to ask again.
        if len(calls) != 1 or calls[0]["name"] not in specs:
            return False
        try:
            OutputToolBinding.from_schema_spec(specs[calls[0]["name"]]).parse(calls[0]["args"])
        except ValueError:
            return False
        return True

    return OutputFormat(sorted(specs), is_output) if specs else None
