"""Cache the answers of LlamaIndex's engines, LLMs and agents while their evidence stands."""

from ..errors import MissingExtraError

try:
    import llama_index.core  # noqa: F401
except ModuleNotFoundError as error:
    raise MissingExtraError("llamaindex") from error

from .attaching import attach, detach
from .callback import SemanticCacheCallback

__all__ = ["SemanticCacheCallback", "attach", "detach"]
