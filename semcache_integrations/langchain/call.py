"""The model call behind a cache lookup."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackManager, BaseRunManager
from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from ..types import Request

Model = BaseChatModel | BaseLLM
Callbacks = BaseRunManager | BaseCallbackManager


@dataclass(slots=True)
class CallOrigin:
    """How a call was made. A chat model shows this when its run starts, and not at the lookup."""

    model: Model | None = None
    method: str = ""
    config: RunnableConfig | None = None
    batch: object = None
    """The same object for all the calls of one batch."""
    tools: Sequence[object] = ()
    """An agent's tools, before they were turned into schemas."""
    strategy: object = None
    """An agent's `response_format`."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """What tracers were told."""


@dataclass(slots=True)
class ModelCall:
    model: Model
    prompt: Sequence[BaseMessage] | str
    arguments: Mapping[str, Any]
    callbacks: Callbacks
    """Holds the call's metadata and parent run, and lives as long as the call."""
    origin: CallOrigin | None
    may_wait: bool = True
    """Text models look up a whole batch first, so a wait there would deadlock on duplicates."""
    additions: tuple[str, ...] = ()
    """The strings that reached us, if a wrapping cache changed them."""
    around: Request = field(default_factory=lambda: Request(""))
    """Has the scope, mode and seed of the code that made the call."""

    @property
    def run_id(self) -> UUID | None:
        return getattr(self.callbacks, "run_id", None)
