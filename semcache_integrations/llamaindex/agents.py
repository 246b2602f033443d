"""Which tools an agent offers its LLM, and which of them only read."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from llama_index.core.agent.workflow import AgentWorkflow, BaseWorkflowAgent, ReActAgent
from llama_index.core.agent.workflow.multi_agent_workflow import handoff
from llama_index.core.tools import BaseTool, FunctionTool, QueryEngineTool, RetrieverTool
from llama_index.core.workflow import Workflow

from ..adapters.tools import ToolCall, is_marked_read_only
from ..primitives.steps import Invoke, Steps
from .private_api import is_output_tool, mcp_origin, runs_own_code
from .runs import Span

_LISTING_SECONDS = 5
_marked: WeakKeyDictionary[Any, set[str]] = WeakKeyDictionary()
_HANDOFF = FunctionTool.from_defaults(async_fn=handoff)


def agents_in(workflow: object) -> list[BaseWorkflowAgent]:
    if isinstance(workflow, AgentWorkflow):
        return list(workflow.agents.values())
    return [workflow] if isinstance(workflow, BaseWorkflowAgent) else []


def workflow_of(spans: Iterable[Span]) -> Workflow | None:
    return next((span.instance for span in spans if isinstance(span.instance, Workflow)), None)


def tools_of(workflow: object) -> list[BaseTool]:
    holders: Sequence[object] = agents_in(workflow)
    lists = [getattr(holder, "tools", None) for holder in holders or [workflow]]
    tools = [tool for each in lists if isinstance(each, list | tuple) for tool in each]
    tools += [_HANDOFF] if isinstance(workflow, AgentWorkflow) else []
    return [tool for tool in tools if isinstance(tool, BaseTool)]


def read_annotations(tools: Iterable[object]) -> Steps[None]:
    """LlamaIndex drops what an MCP server says of its tools, so each server is asked once more."""
    for spec, _ in filter(None, map(mcp_origin, tools)):
        if spec not in _marked:
            _marked[spec] = set()
            with suppress(Exception):
                listed = yield Invoke(asyncio.wait_for, spec.fetch_tools(), _LISTING_SECONDS)
                _marked[spec] = {t.name for t in listed if is_marked_read_only(t.annotations)}


def read_only_names(tools: Sequence[Any]) -> set[str]:
    """A name that two tools share is read-only if both are."""
    names = {tool.metadata.get_name() for tool in tools}
    return names - {tool.metadata.get_name() for tool in tools if not _only_reads(tool)}


def parsed_calls(text: str, workflow: object) -> list[ToolCall]:
    """Ask each ReAct agent's own parser. Raises ValueError for a reply that it would turn down."""
    parsers = [
        agent.output_parser for agent in agents_in(workflow) if isinstance(agent, ReActAgent)
    ]
    actions = (getattr(parser.parse(text), "action", None) for parser in parsers)
    return [ToolCall(action, None) for action in actions if action]


def _only_reads(tool: object) -> bool:
    if origin := mcp_origin(tool):
        return origin[1] in _marked.get(origin[0], ())
    # A hand-off changes nothing but which agent has the next step.
    is_handoff = getattr(tool, "real_fn", None) is handoff
    searches = isinstance(tool, QueryEngineTool | RetrieverTool) and not runs_own_code(tool)
    return searches or is_handoff or is_output_tool(tool)
