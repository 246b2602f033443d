"""Takes a question apart into the words that guards compare."""

import re
from collections import defaultdict
from enum import Enum, auto
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

from text_to_num import alpha2digit  # type: ignore[import-untyped]

from . import english, spelling
from .wording import QUOTED, tidy


class Kind(Enum):
    GRAMMAR = auto()
    FRAMING = auto()
    NEGATION = auto()
    WORD = auto()
    NAME = auto()
    """Also codes, and whatever else the dictionary lacks."""
    NUMBER = auto()
    SYMBOL = auto()


CONTENT = (Kind.WORD, Kind.NAME, Kind.NUMBER, Kind.SYMBOL)


class Word(NamedTuple):
    text: str
    lemma: str
    concept: str
    """Shared by a word's forms: pay, paid, paying."""
    kind: Kind


class Reading(NamedTuple):
    text: str
    words: tuple[Word, ...]
    quotes: tuple[str, ...]
    marks: tuple[str, ...]
    """Punctuation that is talked about, or is part of a value: `cd ..`, 5', O-."""
    listed: frozenset[str]
    """The concepts in lists such as "red, green and blue"."""

    def of(self, *kinds: Kind) -> list[Word]:
        return [word for word in self.words if word.kind in kinds]


_TOKEN = re.compile(
    r"""(?<![\w-]) (?<!\d\s) --?[^\W\d][\w-]*                 # a command's flag
      | (?P<number> (?:(?<![\w)])(?<!\d\s)-)?                   # a sign,
          (?:\d+|(?<![\w.])(?=\.\d)) (?:[.,:/]\d+)*             # a number, version, date or time
        ) (?:(?:st|nd|rd|th)\b)?
      | [ap]\.m\b\.?
      | (?<![\w.]) \.[^\W\d]\w+                                 # .env
      | _*[^\W\d_]\w* (?:[./\\]\w+)* (?:\+\+|\#|\+(?!\w))?      # a word, a path, C++
      | [<>=!*&|+/^~]{0,2}[<>=*&|+/^~]                          # an operator
      | (?<![^\W\d]{2}\s)(?<![^\W\d]{2}) - (?=\s?(?:[\d(]|\w\b)) # a minus, but no hyphen or dash
      | 's\b | \.+ | [^\s\w'"`-]""",
    re.X,
)
_MARK = re.compile(
    r"""(?<=\s) (?:[?!._]+|['"]) (?=\s[a-z]) | (?<=does\s)[,;:]+  # what does ?? mean
      | (?<![\w.])\.+/ | [:;]-?[()]                               # ./ and :)
      | (?<=\d)(?:!|['"](?!\w)) | (?<=\b[A-Z])-(?!\w)             # 5! and 5' and O-
      | \A\W+\Z""",
    re.X,
)
_THOUSANDS = re.compile(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_NUMBER_WORDS = {"zero": "0", "one": "1", "two": "2"}
_LIST = re.compile(r"(?:N{1,4}|w)(?:,d?(?:N{1,4}|w))+,?&d?(?:N{1,4}|w)")
_SHOUTED = ("how", "why", "what", "where", "when", "my")
PAUSE = ","


@lru_cache(maxsize=2048)
def read(question: str) -> Reading:
    text = tidy(question)
    # Up to two, a number's word has other uses: "a new one", "a 30 second wait".
    tokens = list(_TOKEN.finditer(alpha2digit(text, "en", threshold=3)))
    # Capitals mark names only where the writer uses them sparingly.
    cased = len(tokens) < 3 or any(token[0].islower() and len(token[0]) > 1 for token in tokens)
    words: list[Word] = []
    for token in tokens:
        if number := token["number"]:
            number = number.replace(",", "") if _THOUSANDS.fullmatch(number) else number
            words.append(Word(token[0], number, number, Kind.NUMBER))
        elif words and words[-1].kind is Kind.NUMBER and re.fullmatch(r"(?i)[ap]\.?m\.?", token[0]):
            half = token[0][0].lower() + ".m."
            words.append(Word(half, half, half, Kind.NAME))
        else:
            words.append(_word(token[0], cased, not words or words[-1].text in ".?!:"))
    quotes = tuple("".join(groups) for groups in QUOTED.findall(text))
    marked = _in_context(_with_phrases(words))
    return Reading(text, marked, quotes, tuple(_MARK.findall(question)), _listed(marked))


def _listed(words: tuple[Word, ...]) -> frozenset[str]:
    marks = {",": ",", "and": "&", "or": "&", "the": "d", Kind.NAME: "N", Kind.WORD: "w"}
    shape = "".join(marks.get(word.text) or marks.get(word.kind, ".") for word in words)
    spans = (found.span() for found in _LIST.finditer(shape))
    return frozenset(word.concept for start, end in spans for word in words[start:end])


@lru_cache(maxsize=16384)
def _word(text: str, cased: bool = False, opens: bool = False) -> Word:
    low = text.lower()
    if not text.strip(",.?!;:()"):
        return Word(text, PAUSE, PAUSE, Kind.GRAMMAR)
    if text[0] == "-" or not any(map(str.isalnum, text)):
        return Word(text, text, text, Kind.SYMBOL)
    if number := _NUMBER_WORDS.get(low):
        return Word(text, number, number, Kind.NUMBER)
    capital = cased and text not in ("I", "OK") and text[opens:] != low[opens:]
    if low in english.NEGATIONS:
        return Word(text, low, low, Kind.NEGATION)
    if low in english.GRAMMAR:
        # US, IT, WHO, vitamin A, in May
        if capital and (text.isupper() or low in ("may", "will")) and low not in _SHOUTED:
            return Word(text, text, text, Kind.NAME)
        return Word(text, low, low, Kind.GRAMMAR)
    lemma = spelling.lemma(low) if len(low) > 1 else None
    if lemma is None or not lemma.islower():
        plural = (text[:-1].isupper() and len(text) > 3) or (len(text) > 5 and text.isalpha())
        return Word(text, low, text.removesuffix("s").lower() if plural else low, Kind.NAME)
    # The stemmer is surer than the dictionary of regular endings.
    concept = spelling.stem(
        low if low.endswith(("ed", "ing", "s")) and low[:3] == lemma[:3] else lemma
    )
    if capital:
        return Word(text, lemma, concept, Kind.NAME)
    return Word(text, lemma, concept, Kind.FRAMING if lemma in english.FRAMING else Kind.WORD)


def _in_context(words: list[Word]) -> tuple[Word, ...]:
    """Mark the words that only frame the question where they stand."""
    edge = _word(PAUSE)
    marked, opening = [], True
    for before, word, after in zip([edge, *words], words, [*words[1:], edge], strict=False):
        frames = word.kind in (Kind.WORD, Kind.NUMBER) and _frames(before, word, after, opening)
        marked.append(word._replace(kind=Kind.FRAMING) if frames else word)
        opening = word.lemma == PAUSE or (opening and marked[-1].kind not in CONTENT)
    return tuple(marked)


def _frames(before: Word, word: Word, after: Word, opening: bool) -> bool:
    if word.lemma in english.FRAMING_NOUNS:
        leads_on = after.lemma in ("to", "of", "for", "about", "why", "that", "i")
        return leads_on or (opening and after.kind is Kind.GRAMMAR and after.lemma != PAUSE)
    if word.text.lower() in ("one", "ones"):
        # "A new one" and "one of my", but not "one day" or "chapter one".
        counts = after.kind in CONTENT or before.kind is Kind.NAME
        return word.text == "ones" or not counts
    if word.lemma == "all":
        return before.lemma in ("of", "are", "at", "which", "what")
    return False


def _with_phrases(words: list[Word]) -> list[Word]:
    """Make one word of each phrase that has synonyms, such as "turn on"."""
    joined, at = [], 0
    while at < len(words):
        for size in (3, 2):
            part = words[at : at + size]
            concept = " ".join([word.concept for word in part])
            if len(part) == size and concept in _senses():
                joined.append(Word(" ".join(w.text for w in part), concept, concept, Kind.WORD))
                break
        else:
            size = 1
            joined.append(words[at])
        at += size
    return joined


@cache
def _senses() -> dict[str, set[int]]:
    """The lines of synonyms.txt on which each concept stands."""
    senses = defaultdict(set)
    lines = files(__package__).joinpath("synonyms.txt").read_text("utf-8").splitlines()
    for number, line in enumerate(lines):
        if line and not line.startswith("#"):
            for phrase in line.split(", "):
                senses[concept_of(phrase)].add(number)
    return dict(senses)


def concept_of(phrase: str) -> str:
    return " ".join(_word(word, True).concept for word in phrase.split())


def are_synonyms(a: Word, b: Word) -> bool:
    senses = _senses()
    return a.concept in senses and not senses[a.concept].isdisjoint(senses.get(b.concept, ()))
