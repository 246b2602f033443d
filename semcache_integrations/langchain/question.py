"""Which part of a prompt is the question."""

import re
from collections.abc import Iterable, Sequence

from .documents import Quote, around
from .templates import DOCUMENT_NAMES, Variables, words_in

_QUESTION_NAMES = frozenset({"question", "query", "q"})
_INPUT_NAMES = frozenset({"input", "message", "msg", "prompt", "request", "utterance"})
_CONTEXT_NAMES = DOCUMENT_NAMES | {
    "history", "summary", "system", "instructions", "answer", "previous", "examples",
}  # fmt: skip
_ASKS = re.compile(r"\s*(?:how|what|why|when|where|which|who)\b|.*\?\s*$", re.IGNORECASE)
_PASTED = re.compile(r"\n|</\w+>|page_content=|\bcontext\s?:", re.IGNORECASE)
_SENTENCE_BREAK = re.compile(r"[.!?:][\"')]?\s+\S")


def question_among(variables: Variables, text: str, queries: Sequence[str]) -> str | None:
    """Return the one variable in the text that is surely its question."""
    present = [
        (words_in(name), value.strip())
        for name, value in variables.items()
        if value.strip() and value.strip() in text
    ]
    open_ = [(name, value) for name, value in present if not name & _CONTEXT_NAMES]
    # A word or two, as in "the capital of {input}", is a slot that the template asks about.
    sentences = [(name, value) for name, value in open_ if is_sentence(value)]
    for choices in (
        {value for _, value in open_ if value == text.strip()},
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


def is_slot(question: str, before: str) -> bool:
    """Whether a word or two stand inside the template's own sentence: "Define {query}"."""
    return not is_sentence(question) and before.rstrip(" '\"“‘`*")[-1:].isalpha()


def may_hold_context(text: str) -> bool:
    """Whether more than a question may have been pasted in, out of our sight."""
    text = text.strip()
    if _PASTED.search(text):
        return True
    # "Facts: It is blue. Is it red?", or a paragraph.
    after_label = text.partition(": ")[2]
    return bool(_SENTENCE_BREAK.search(after_label)) or len(_SENTENCE_BREAK.findall(text)) > 3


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
