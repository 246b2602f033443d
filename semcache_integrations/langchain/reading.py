"""A prompt, parted into the question and all that must match exactly."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.documents import Document

from ..primitives.digest import digest
from ..types import Reason
from .documents import around, quotes_in, sources_of, unordered, used_in
from .messages import Turn
from .question import is_slot, may_hold_context, query_among, question_among, split_at
from .runs import Answering, Trace, lone_fills
from .templates import DOCUMENT_NAMES, Variables, words_in

_NO_QUESTION = Reason("no_question", "the prompt doesn't end in a user's question")
_TOOL_RESULT = Reason("tool_result", "the turn ends in a tool's result")
_MIXED = Reason(
    "question_unclear",
    "the question can't be told from the rest of the prompt; "
    "call its variable 'question', or use answering()",
)
_SLOT = "{question}"
_CONTACT_PART = re.compile(r"[@\d]")


@dataclass(slots=True)
class Reading:
    question: str
    context: str
    instructions: str
    exact_only: Reason | None
    sources: tuple[str, ...]
    documents: tuple[str, ...]
    order: str
    """Stands for the order of the documents, where `context` leaves it out."""


def read(
    turns: Sequence[Turn],
    trace: Trace | None = None,
    block: Answering | None = None,
    attached: Sequence[Document] = (),
) -> Reading:
    retrievals = [found for each in (trace, block) if each for found in list(each.retrievals)]
    documents = _documents(turns, [*retrievals, attached]) if retrievals or attached else []

    humans = [i for i, turn in enumerate(turns) if turn.role == "human"]
    at = humans[-1] if humans else len(turns) - 1
    text = turns[at].text
    variables = (trace.fills.get(text) if trace else None) or lone_fills.get(text) or {}
    question, pieces = _locate(text, variables, trace, block, documents)
    is_named = block is not None and question == block.question.strip()
    exact_only = None if pieces and (is_named or _is_plain(question, documents)) else _MIXED
    if pieces and is_slot(question, pieces[0]):
        exact_only = _MIXED
    if later := {turn.role for turn in turns[at + 1 :]} - {"system"}:
        exact_only = _TOOL_RESULT if later & {"tool", "function"} else _NO_QUESTION
    if not question.strip() and (turns[at].rest or len(turns) > 1):
        question, pieces, exact_only = "(no text)", [text], _NO_QUESTION

    context: list[object] = [at]
    order: list[str] = []
    instructions: list[str] = []
    for i, turn in enumerate(turns):
        parts = pieces if i == at else [turn.text]
        framed = [_frame(part, documents, retrievals, order) for part in parts]
        context.append((turn.role, [key for key, _ in framed], turn.rest))
        words = _SLOT.join(words for _, words in framed)
        if turn.role == "system" or (i == at and words != _SLOT):
            instructions.append(_own_words(words, variables, turn.role))
        elif turn.role == "human" and i < at:
            # An earlier turn can set the task: "Translate all that I say."
            instructions.append(_without_contacts(words))

    names = sorted(block.names) if block else []
    documents += block.documents if block else []
    # An entry carries its first asker's tags, so the same text from another source is another key.
    origins = {str(d.metadata["source"]) for d in documents if "source" in d.metadata}
    context += [names, sorted(origins)]
    passages = [value for name, value in variables.items() if words_in(name) & DOCUMENT_NAMES]
    return Reading(
        question,
        repr(context),
        "\n".join(instructions),
        exact_only,
        tuple(dict.fromkeys([*names, *(s for d in documents for s in sources_of(d))])),
        (*(document.page_content for document in documents), *passages),
        digest(*order) if order else "",
    )


def _documents(turns: Sequence[Turn], retrievals: Sequence[Sequence[Document]]) -> list[Document]:
    distinct = {(d.page_content, *sources_of(d)): d for found in retrievals for d in found}
    return used_in("\n".join(turn.text for turn in turns), list(distinct.values()))


def _locate(
    text: str,
    variables: Variables,
    trace: Trace | None,
    block: Answering | None,
    documents: Sequence[Document],
) -> tuple[str, list[str]]:
    """Return the question and the pieces around it. In doubt: the whole text, and no pieces."""
    whole = text.strip()
    queries = [query.strip() for query in list(trace.queries)] if trace else []
    question: str | None
    if block and block.question.strip() and block.question.strip() in text:
        question = block.question.strip()
    elif any(value.strip() and value.strip() in text for value in variables.values()):
        question = question_among(variables, text, queries)
    elif trace:
        words = "\n".join(around(text, quotes_in(text, documents)))
        question = query_among(queries, words) or question_among(trace.inputs, words, queries)
        question = question or whole
    else:
        question = whole
    if question == whole:
        return whole, ["", ""]
    if question:
        others = [Document(v) for v in variables.values() if question in v.strip() != question]
        holders = [d for d in documents if question in d.page_content]
        pieces = split_at(question, text, quotes_in(text, [*holders, *others]))
        if len(pieces) > 1:
            return question, pieces
    return text, []


def _is_plain(question: str, documents: Sequence[Document]) -> bool:
    inside = [d for d in used_in(question, documents) if d.page_content.strip() != question]
    return not inside and not may_hold_context(question)


def _frame(
    text: str,
    documents: Sequence[Document],
    retrievals: Sequence[Sequence[Document]],
    order: list[str],
) -> tuple[object, str]:
    """Return a text's part of the key, and its words apart from the documents."""
    if not documents or not (quotes := quotes_in(text, documents)):
        return text, text
    words = "\n".join(around(text, quotes))
    quoted = {quote.document.page_content for quote in quotes}
    # Documents from two searches may play two roles.
    one_search = any(quoted <= {d.page_content for d in found} for found in retrievals)
    if one_search and (parted := unordered(text, quotes)):
        gaps, items = parted
        order += items
        return (gaps, sorted(items)), words
    return text, words


def _own_words(words: str, variables: Variables, role: str) -> str:
    """Take out of a message what rules must not read as the app's instructions."""
    for name, value in variables.items():
        if value and words_in(name) & DOCUMENT_NAMES:
            words = words.replace(value, "\n")
        elif role != "system" and _CONTACT_PART.search(value):
            words = words.replace(value, _without_contacts(value))
    return words


def _without_contacts(text: str) -> str:
    """An address in the instructions counts as public. One that a user typed is not."""
    return _CONTACT_PART.sub(" ", text)
