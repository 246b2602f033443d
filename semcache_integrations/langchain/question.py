"""Which part of a prompt is the question."""

import re
from collections.abc import Iterable, Sequence

from .documents import Quote, around
from .runs import Variables

_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_QUESTION_NAMES = frozenset({"question", "query", "q"})
_INPUT_NAMES = frozenset({"input", "message", "msg", "prompt", "request", "utterance"})
_CONTEXT_NAMES = frozenset({
    "context", "ctx", "doc", "docs", "document", "documents", "passage", "passages", "sources",
    "history", "summary", "summaries", "system", "instructions", "answer", "previous", "examples",
})  # fmt: skip
_ASKS = re.compile(r"\s*(?:how|what|why|when|where|which|who)\b|.*\?\s*$", re.IGNORECASE)
_PASTED = re.compile(
    r"\n|\b(?:context|documents?|passages?|sources?|question|q)\s?:|</\w+>|page_content=",
    re.IGNORECASE,
)


def question_among(variables: Variables, text: str, queries: Sequence[str]) -> str | None:
    """Return the one variable in the text that is surely its question."""
    present = [
        ({part.lower() for part in _NAME_PART.findall(name)}, value.strip())
        for name, value in variables.items()
        if value.strip() and value.strip() in text
    ]
    open_ = [(name, value) for name, value in present if not name & _CONTEXT_NAMES]
    # A word or two, as in "the capital of {input}", is a slot that the template asks about.
    sentences = [(name, value) for name, value in open_ if is_sentence(value)]
    for choices in (
        {value for name, value in open_ if name & _QUESTION_NAMES},
        {value for _, value in sentences if value in queries},
        {value for name, value in sentences if name & _INPUT_NAMES},
        {value for _, value in sentences if len(present) == 1 or _ASKS.match(value)},
    ):
        if choices:
            return choices.pop() if len(choices) == 1 else None
    return None


def query_among(queries: Iterable[str], text: str) -> str | None:
    """Return what a retriever was asked, if it stands in the text as a whole question."""
    found = {query for query in queries if is_sentence(query) and _ends_line(query, text)}
    return found.pop() if len(found) == 1 else None


def is_sentence(text: str) -> bool:
    return len(text.split(maxsplit=2)) > 2 or text.endswith(("?", "？"))


def may_hold_context(text: str) -> bool:
    """Whether a message that was built out of our sight may be more than a question."""
    return _PASTED.search(text.strip()) is not None


def split_at(question: str, text: str, others: Sequence[Quote]) -> list[str]:
    """Split the text where the question stands, but not where a document happens to quote it."""
    pieces = [""]
    for gap, quote in zip(around(text, others), [*others, None], strict=True):
        first, *rest = gap.split(question)
        pieces[-1] += first
        pieces += rest
        if quote:
            pieces[-1] += text[quote.start : quote.end]
    return pieces


def _ends_line(query: str, text: str) -> bool:
    return f"{query}\n" in f"{text}\n" or (query.endswith("?") and query in text)
