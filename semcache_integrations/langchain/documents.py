"""Retrieved documents: which of them a prompt holds, and whether their order can matter."""

import json
import re
from bisect import insort
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, cast

from langchain_core.documents import Document

_WORD = re.compile(r"\w+")
# Enough of a document to know it by, when the app has cut it short.
_OPENING = 60
# A longer list is a corpus on its way somewhere, and searching each prompt for it would be slow.
_MOST_DOCUMENTS = 1000
_HOLDERS = (list, tuple, dict, Document)
_POSITION = re.compile(
    r"[\[(【^#]\s*\d{1,2}\s*[\])】,:†-]|\^\d|#\d|[¹²³⁴⁵⁶⁷⁸⁹]"
    r"|\b(?:doc|source|passage|context|excerpt|snippet|chunk|reference|ref|citation|cite|result"
    r"|article|item|quote|paragraph|text|index|id)\w{0,7}\W{0,5}(?:no\W{1,2}|number )?"
    r"(?:\d{1,2}|one|two|three|four|five|(?-i:[A-H]))\b"
    r"|\b(?:first|second|third|fourth|fifth|last|final|top|\d{1,2}(?:st|nd|rd|th))\s(?:\w+\s){0,2}"
    r"(?:doc|source|passage|context|excerpt|snippet|chunk|reference|result|article|paragraph|text"
    r"|entry|item|one\b)"
    r"|\b(?:former|latter)\b",
    re.IGNORECASE,
)


class Quote(NamedTuple):
    """A document's place in a text."""

    start: int
    end: int
    document: Document


def documents_in(value: object, depth: int = 3) -> list[Document]:
    """Find the documents in a step's input or output. Every step of every chain comes here."""
    items: Iterable[object]
    if isinstance(value, dict):
        items = list(value.values())
    elif isinstance(value, list | tuple) and value and isinstance(value[0], _HOLDERS):
        items = value
    else:
        return []
    found = []
    for item in items if len(value) <= _MOST_DOCUMENTS else ():
        if isinstance(item, list | tuple | dict):
            found += documents_in(item, depth - 1) if depth > 1 else []
        # isinstance on a Pydantic class is slow.
        elif Document in type(item).__mro__:
            found.append(cast(Document, item))
    return found


def sources_of(document: Document) -> list[str]:
    # Splitters drop `Document.id`, and keep the metadata.
    names = (document.id, document.metadata.get("id"), document.metadata.get("source"))
    return [str(name) for name in names if name is not None and name != ""]


def quotes_in(text: str, documents: Iterable[Document]) -> list[Quote]:
    """Locate each document that the text holds whole, in the order of the text."""
    quotes: list[Quote] = []
    # Longest first, so that a document inside another doesn't take its place.
    for document in sorted(documents, key=lambda document: -len(document.page_content)):
        for form in _forms(document):
            start = text.find(form)
            for taken in quotes:
                if 0 <= start < taken.end and taken.start < start + len(form):
                    start = text.find(form, taken.end)
            if start >= 0:
                insort(quotes, Quote(start, start + len(form), document))
                break
    return quotes


def used_in(text: str, documents: Sequence[Document]) -> list[Document]:
    """Keep the documents that this prompt holds, whole or cut short, and drop its siblings'."""
    whole = [d for d in documents if any(form in text for form in _forms(d))]
    openings = {_opening(document) for document in whole}
    flat = " ".join(text.split()) if len(whole) < len(documents) else ""
    return whole + [d for d in documents if (o := _opening(d)) and o not in openings and o in flat]


def around(text: str, quotes: Sequence[Quote]) -> list[str]:
    """Return the text before, between and after the quotes."""
    edges = [0, *(edge for quote in quotes for edge in (quote.start, quote.end)), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def unordered(text: str, quotes: Sequence[Quote]) -> tuple[list[str], list[str]] | None:
    """Part a text into a frame and its documents, if they are listed alike and so can swap places.

    Each document takes along the metadata that is shown beside it.
    """
    # Python picks each string's quotation marks by what it holds.
    gaps = [gap.strip("'\"") for gap in around(text, quotes)]
    items = [[text[quote.start : quote.end]] for quote in quotes]
    labels = [{**quote.document.metadata, "\0id": quote.document.id} for quote in quotes]
    names = sorted(set(labels[0]).intersection(*labels), key=str)
    columns = [[str(label[name]) for label in labels] for name in names]
    # Longest first, so that the id "faq" isn't taken out of the source "faq.md".
    for values in sorted(columns, key=lambda values: -sum(map(len, values))):
        if len(set(values)) > 1 and _lift(values, gaps):
            for item, value in zip(items, values, strict=True):
                item.append(value)
    return (gaps, [repr(item) for item in items]) if _listed_alike(gaps) else None


def cites_by_position(answer: str) -> bool:
    # The pattern knows English, so an answer that is mostly in another script is taken to cite.
    other_script = len(answer.encode("ascii", "ignore")) < 0.9 * len(answer)
    return other_script or _POSITION.search(answer) is not None


def _forms(document: Document) -> Iterator[str]:
    """A document's text as it is, trimmed, and as it reads in a printed list or in JSON."""
    text = document.page_content
    if text.strip():
        yield text
        yield text.strip()
        yield repr(text)[1:-1]
        yield json.dumps(text)[1:-1]


def _opening(document: Document) -> str:
    return " ".join(document.page_content[: 2 * _OPENING].split())[:_OPENING]


def _lift(values: Sequence[str], gaps: list[str]) -> bool:
    """Take the values out of the gaps, if each stands before its document, or each after it."""
    patterns = [re.compile(rf"(?<!\w){re.escape(value)}(?!\w)") for value in values]
    for side, nearest in ((0, -1), (1, 0)):
        found = [list(pattern.finditer(gaps[i + side])) for i, pattern in enumerate(patterns)]
        if all(found):
            for i, matches in enumerate(found, start=side):
                start, end = matches[nearest].span()
                gaps[i] = f"{gaps[i][:start]}\0{gaps[i][end:]}"
            return True
    return False


def _listed_alike(gaps: Sequence[str]) -> bool:
    """True for "Doc 1: .. Doc 2: ..", and false for "Old policy: .. New policy: .."."""
    first, *between, last = (
        ["#" if word in (str(i), str(i + 1)) else word for word in _WORD.findall(gap)]
        for i, gap in enumerate(gaps)
    )
    if not between or any(a != b for a, b in pairwise(between)):
        return False
    # What parts two documents must be what closes the last one, then what opens the first.
    words = between[0]
    return any(
        last[:cut] == words[:cut] and first[len(first) - len(words) + cut :] == words[cut:]
        for cut in range(len(words) + 1)
    )
