"""LangChain's own values as plain data."""

from types import FunctionType
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from ..adapters.plain import plain, record_fields
from .call import UncacheableError


def as_data(value: object) -> object:
    """Describe a part of a call, or raise `UncacheableError` if it holds more than data."""
    return plain(value, data_only)


def data_only(value: object) -> object:
    if isinstance(value, type | FunctionType):
        return repr(convert_to_openai_tool(value))
    if (parts := record_fields(value)) is not None:
        return type(value).__qualname__, as_data(parts)
    raise UncacheableError(
        f"The call holds a {type(value).__name__}, which can't be compared with another. "
        "Pass plain data instead."
    )


@record_fields.register
def _message(value: BaseMessage) -> dict[str, Any]:
    # LangChain writes these into the replies that a model keeps ready.
    return {**dict(value), "id": None, "name": None, "response_metadata": None}


@record_fields.register
def _tool(value: BaseTool) -> dict[str, Any]:
    return {"schema": repr(convert_to_openai_tool(value))}
