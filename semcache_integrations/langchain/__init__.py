"""The LangChain adapter."""

from ..errors import MissingExtraError

try:
    import langchain_core  # noqa: F401
except ImportError as error:
    raise MissingExtraError("langchain") from error

from .cache import LangChainCache
from .runs import answering
from .wrapping import cached

__all__ = ["LangChainCache", "answering", "cached"]
