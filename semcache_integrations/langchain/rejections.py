"""Answers that the app's own parser turned down. Served again, they would fail again."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from uuid import UUID
from weakref import ref

from langchain_core.messages import AIMessage

from ..cache import SemanticCache
from .answers import text_of


class _Given(NamedTuple):
    text_hash: int
    parent_run_id: UUID | None
    cache: ref[SemanticCache]
    entry_id: int


# Not kept by run, because the parser may run apart from the model.
_given: deque[_Given] = deque(maxlen=2048)


def note_given(cache: SemanticCache, entry_id: int, text: str, parent_run_id: UUID | None) -> None:
    _given.append(_Given(hash(text), parent_run_id, ref(cache), entry_id))


def evictions(
    error: BaseException, run_id: UUID, inputs: object
) -> list[tuple[SemanticCache, Callable[[], object]]]:
    """Return the removals that a failed step calls for."""
    # Cancellation, a lost connection and a graph's interrupt say nothing about the answer.
    if (
        not isinstance(error, Exception)
        or isinstance(error, OSError)
        or type(error).__module__.startswith("langgraph")
    ):
        return []
    text = text_of(inputs) if isinstance(inputs, AIMessage) else inputs
    handed = hash(text) if isinstance(text, str) else None
    # Parsers, JSON and Pydantic all raise ValueError, maybe from the step that called the model.
    is_invalid = isinstance(error, ValueError) or isinstance(error.__cause__, ValueError)
    enclosing = run_id if is_invalid else object()
    for given in reversed(list(_given)):
        if (given.text_hash == handed or given.parent_run_id == enclosing) and (
            cache := given.cache()
        ):
            return [(cache, partial(cache.invalidate, entry=given.entry_id))]
    return []
