"""Which part of a message is the question, and whether it stands on its own."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

Variables = Mapping[str, str]

DOCUMENT_NAMES = frozenset({
    "context", "ctx", "doc", "docs", "document", "documents", "passage", "passages", "sources",
    "summaries",
})  # fmt: skip
_QUESTION_NAMES = frozenset({"question", "query", "q"})
_INPUT_NAMES = frozenset({"input", "message", "msg", "prompt", "request", "utterance"})
_CONTEXT_NAMES = DOCUMENT_NAMES | {
    "history", "summary", "system", "instructions", "answer", "previous", "examples", "scratchpad",
}  # fmt: skip
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_ASKS = re.compile(r"\s*(?:how|what|why|when|where|which|who)\b|.*\?\s*$", re.IGNORECASE)
_PASTED = re.compile(r"\n|</\w+>|page_content=|\bcontext\s?:", re.IGNORECASE)
_SENTENCE_BREAK = re.compile(r"[.!?:][\"')]?\s+\S")

_LONGEST_GREETING = 160
_LONGEST_READ = 1000
_GREETS = (
    r"h+i+|he+y+a?|hel+o+|hiya|howdy|yo|greetings|(?:good )?(?:morning|afternoon|evening)|good day"
    r"|how (?:are|r) (?:you|u)(?: doing)?|how s it going|what s up|any(?:one|body) (?:here|there)"
    r"|are you there|thanks?(?: you| u)?|thx|ty|cheers|(?:much )?appreciated?(?: it)?"
    r"|(?:you re )?welcome|my pleasure|no problem|(?:glad|happy) to help"
    r"|(?:how|what) (?:can|may) i (?:help|assist|do for)(?: you)?(?: with)?"
)
_GOES_WITH_GREETING = (
    r"there|all|everyone|team|folks|guys|bot|again|today|oh|ah|and|many|a lot|(?:so|very) much"
    r"|ok|okay|great|perfect|cool|awesome|nice|got it|that help(?:s|ed)|for (?:the|your) help"
    r"|i (?:have|ve got) a (?:quick )?question|quick question"
)
_GREETING = re.compile(rf"(?:(?:{_GOES_WITH_GREETING}) )*(?:{_GREETS}) ")
_COURTESIES = re.compile(rf"(?:(?:{_GREETS}|{_GOES_WITH_GREETING}) )*+")
_CONTINUES = re.compile(
    r"^\W*(?:and|but|so|or|then|yes|no|ok|okay|sure|(?:what|how) about|what if|why not)\b"
    r"|\b(?:you (?:just )?(?:said|mentioned)|(?:did|was) i (?:just )?(?:ask|say)\w*|conversation"
    r"|the (?:above|former|latter))\b",
    re.IGNORECASE,
)
_REFERS = re.compile(
    r"(?<!is )\bit\b(?! (?:takes?|costs?|mean)\b.*\b(?:to|for|when)\b)"
    r"|\bis it\b(?!.*\b(?:to|that) \w)"
    r"|\b(?:its|this|these|those|they|them|their|he|she|him|her|his|else|earlier|previous)\b"
    r"|\b(?:is|was|does|do|did|can|will|would|about|for|of|with|to|on|in) that\b"
    r"|\b(?:which|that|the \w+) ones?\b"
    r"|\b(?:that|one|there|too|more|other|same|instead|again)\W*$",
    re.IGNORECASE,
)
# "I bought some presets, how do I install them?"
_ANTECEDENT = re.compile(
    r"\b(?:an?|the|my|our|some|your) \w.*?"
    r"(?:[.,;:?!]|\b(?:and|but|or|so|if|when|before|after|once|while|without|because)\b)",
    re.IGNORECASE,
)


class Question(NamedTuple):
    text: str
    """Empty if it can't be told from the rest of its message."""
    is_named: bool = False
    """The app itself said that this is the question."""


def words_in(name: str) -> set[str]:
    return {part.lower() for part in _NAME_PART.findall(name)}


def find_question(text: str, variables: Variables, queries: Sequence[str] = ()) -> Question:
    """Find the question in a message, given its template's variables and retrievers' queries."""
    if any(value.strip() and value.strip() in text for value in variables.values()):
        return Question(question_among(variables, text, queries) or "")
    return Question(text.strip())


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
    whole = (q for q in queries if f"{q}\n" in f"{text}\n" or (q.endswith("?") and q in text))
    found = set(filter(is_sentence, whole))
    return found.pop() if len(found) == 1 else None


def is_sentence(text: str) -> bool:
    return len(text.split(maxsplit=2)) > 2 or text.endswith(("?", "？"))


def is_slot(question: str, before: str) -> bool:
    """Whether a word or two stand inside the template's own sentence: "Define {query}"."""
    return not is_sentence(question) and before.rstrip(" '\"“‘`*")[-1:].isalpha()


def may_hold_context(text: str) -> bool:
    """Whether more than a question may have been pasted in, out of our sight."""
    lines = (line for line in text.split("\n") if line.strip() and not is_greeting(line))
    text = "\n".join(lines).strip()
    if _PASTED.search(text):
        return True
    # "Facts: It is blue. Is it red?", or a paragraph.
    after_label = text.partition(": ")[2]
    return bool(_SENTENCE_BREAK.search(after_label)) or len(_SENTENCE_BREAK.findall(text)) > 3


def is_greeting(text: str) -> bool:
    """Whether a message only greets or thanks, or answers in kind."""
    if len(text) > _LONGEST_GREETING:
        return False
    words = "".join(f"{word} " for word in re.findall(r"\w+", text.casefold()))
    return bool(_COURTESIES.fullmatch(words) and _GREETING.match(words))


def points_back(question: str) -> bool:
    """Whether a question may mean nothing without the turns before it."""
    question = question[:_LONGEST_READ]
    if len(question.split(maxsplit=2)) < 3 or _CONTINUES.search(question):
        return True
    found = _REFERS.search(question)
    return found is not None and not _ANTECEDENT.search(question, 0, found.start())
