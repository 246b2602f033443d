"""A prompt as plain turns, with what its run shows of the question, variables and documents."""

from collections.abc import Sequence
from typing import NamedTuple

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage

from ..adapters.conversation import Turn, question_turn
from ..adapters.question import (
    DOCUMENT_NAMES,
    Question,
    Variables,
    find_question,
    query_among,
    question_among,
    words_in,
)
from ..primitives.digest import digest
from .documents import around, documents_in, quotes_in, sources_of, unordered, used_in
from .runs import Answering, Trace, lone_fills

_DOCUMENT_SLOT = "\n\ufffc\n"


class PromptDocuments(NamedTuple):
    part: str = ""
    """What must match exactly."""
    order: str = ""
    """Stands for the order of the documents, where `part` leaves it out."""
    sources: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()


def parse_prompt(
    turns: Sequence[Turn],
    trace: Trace | None,
    block: Answering | None,
    attached: Sequence[Document] = (),
) -> tuple[list[Turn], Question, PromptDocuments]:
    """The turns that the app wrote come back with their documents taken out."""
    retrievals = [found for each in (trace, block) if each for found in list(each.retrievals)]
    known = {(d.page_content, *sources_of(d)): d for each in (*retrievals, attached) for d in each}
    documents = used_in("\n".join(t.text for t in turns), list(known.values())) if known else []
    at = question_turn(turns)
    variables = _variables(turns[at], trace, anywhere=True) or {}
    question = _question(turns[at].text, variables, trace, block, documents)

    parsed: list[Turn] = []
    listed: list[object] = []
    order: list[str] = []
    for i, turn in enumerate(turns):
        filled = variables if i == at else _variables(turn, trace, anywhere=turn.role == "system")
        if i != at and filled:
            # A system prompt that happens to quote the question has not been given it.
            filled = {name: v for name, v in filled.items() if v.strip() != question.text}
        if i == at or turn.role == "system" or filled is not None:
            quotable = _apart_from(question.text, turn.text, documents) if i == at else documents
            turn = turn._replace(text=_lift(turn.text, quotable, retrievals, listed, order))
        parsed.append(turn._replace(variables=filled))

    names = sorted(block.names) if block else []
    documents += block.documents if block else []
    # An entry carries its first asker's tags, so the same text from another source is another key.
    origins = sorted({str(d.metadata["source"]) for d in documents if "source" in d.metadata})
    passages = [value for name, value in variables.items() if words_in(name) & DOCUMENT_NAMES]
    found = PromptDocuments(
        repr((listed, names, origins)) if listed or names or origins else "",
        digest(*order) if order else "",
        tuple(dict.fromkeys([*names, *(s for d in documents for s in sources_of(d))])),
        (*(document.page_content for document in documents), *passages),
    )
    return parsed, question, found


def attached_documents(prompt: Sequence[BaseMessage] | str) -> list[Document]:
    """Documents that tools attached to their results, in this turn or an earlier one."""
    if isinstance(prompt, str):
        return []
    artifacts = (vars(message).get("artifact") for message in prompt)
    return [d for found in artifacts if found is not None for d in documents_in([found])]


def _variables(turn: Turn, trace: Trace | None, *, anywhere: bool) -> Variables | None:
    """With `anywhere`, also look among the templates that were filled outside any run."""
    found = trace.fills.get(turn.text) if trace and turn.role != "tool" else None
    return lone_fills.get(turn.text) if found is None and anywhere else found


def _question(
    text: str,
    variables: Variables,
    trace: Trace | None,
    block: Answering | None,
    documents: Sequence[Document],
) -> Question:
    if block and block.question.strip() and block.question.strip() in text:
        return Question(block.question.strip(), is_named=True)
    queries = [query.strip() for query in list(trace.queries)] if trace else []
    found = find_question(text, variables, queries).text
    if trace and found == text.strip() and found not in map(str.strip, variables.values()):
        words = "\n".join(around(text, quotes_in(text, documents)))
        found = query_among(queries, words) or question_among(trace.inputs, words, queries) or found
    holds_one = any(d.page_content.strip() != found for d in used_in(found, documents))
    return Question("" if holds_one else found)


def _apart_from(question: str, text: str, documents: Sequence[Document]) -> list[Document]:
    """Leave out the documents that the text holds only as part of its question."""
    rest = text.replace(question, "", 1)
    return [d for d in documents if d.page_content not in question or d.page_content in rest]


def _lift(
    text: str,
    documents: Sequence[Document],
    retrievals: Sequence[Sequence[Document]],
    listed: list[object],
    order: list[str],
) -> str:
    """Return the text without its documents, which go into `listed`: sorted, if they may swap."""
    if not documents or not (quotes := quotes_in(text, documents)):
        return text
    quoted = {quote.document.page_content for quote in quotes}
    # Documents from two searches may play two roles.
    one_search = any(quoted <= {d.page_content for d in found} for found in retrievals)
    if one_search and (parted := unordered(text, quotes)):
        gaps, items = parted
        order += items
        listed.append(sorted(items))
    else:
        gaps = around(text, quotes)
        listed.append([text[quote.start : quote.end] for quote in quotes])
    return _DOCUMENT_SLOT.join(gaps)
