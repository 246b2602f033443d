"""What an adapter hands to the core: the request, and later the model's answer."""

from dataclasses import dataclass, field
from typing import Any

from .reason import Reason
from .scope import Mode, Scope, current_mode, current_scope
from .ticket import Ticket


@dataclass(frozen=True, slots=True)
class Request:
    question: str
    """The only part that is matched by meaning."""
    context: str = ""
    """All else that shapes the answer, matched exactly. Only its hash is stored.

    It must cover the model, the instructions and the temperature. Left empty, it is made of them.
    """
    scope: Scope = field(default_factory=current_scope)
    mode: Mode = field(default_factory=current_mode)
    model: str = ""
    """The model's name, for prices and request classes."""
    instructions: str = ""
    """The system prompt and the template's words, read by rules."""
    temperature: float | None = None
    """Only when the app set it."""
    exact_only: Reason | None = None
    """Why the adapter forbids a match by meaning."""
    uncacheable: Reason | None = None
    """Why the adapter forbids caching at all."""
    ticket: Ticket | None = None
    """From `SemanticCache.ticket()` before retrieval. Without one, the lookup takes its own."""


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    """The answer as a person would read it, for rules, the judge and review."""
    payload: Any = None
    """JSON from which the adapter rebuilds its response."""
    sources: tuple[str, ...] = ()
    """Node ids, document ids and source names whose invalidation removes this answer."""
    documents: tuple[str, ...] = ()
    """The retrieved text, which the answer may quote. It is not stored."""
    input_tokens: int = 0
    output_tokens: int = 0
    flaw: Reason | None = None
    """Why it must not be stored: a truncation, a refusal, a tool call."""
