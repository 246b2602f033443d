"""Takes a question apart into the words that guards compare."""

import re
from collections import Counter
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz.distance import OSA, LCSseq
from text_to_num import alpha2digit  # type: ignore[import-untyped]

from ..primitives.text import plain, spelled_out
from ..primitives.unicode import nfc
from . import english

UNSPACED = "\u0e00-\u0eff\u3040-\u9fff"
"""Scripts without spaces, which are compared character by character."""
PICTURE = re.compile("[\u2600-\u27bf\ufe0f\U0001f000-\U0001faff]+")

_TOKEN = re.compile(
    rf"""(?P<symbol>
          (?<![\w-]) (?<!\d\s) --?[^\W\d][\w-]*                   # a command's flag
        | (?<=\d)(?:!(?!\W*$)|['"](?!\w)) | (?<=\b[A-Z])-(?!\w)   # 5! and 5' and O-
        | (?<=\s)[?!._,;:]+(?=\s(?:do|mean|stand|in)\b) | (?<![\w.])\.+/  # what does ?? mean
        | [<>=!*&|+/^~]{{0,2}}[<>=*&|+/^~]                        # an operator
        | (?<=\d)-(?=\s?[\d(]) | (?<=\b\w\s)-(?=\s(?:[\d(]|\w\b)) # a minus, but no hyphen or dash
      )
      | (?P<number> (?:(?<![\w)])(?<!\d\s)-)?                     # a sign,
          (?:\d+|(?<![\w.])(?=\.\d)) (?:[.,:/]\d+)*               # a number, version, date or time
        ) (?:(?:st|nd|rd|th)\b)?
      | (?P<word> [{UNSPACED}] | [ap]\.m\b\.? | (?<![\w.]) \.[^\W\d]\w+
        | _*[^\W\d_][^\W{UNSPACED}]* (?:[.\\]\w+)* (?:\+\+|\#|\+(?!\w))?  # a word, a file, C++
      )
      | 's\b | (?<!\w)[:;]-?[()DP](?=\W*$)                        # these say nothing
      | (?P<sign> [^\s\w'"`,.?!;:()¿¡。、…—«»„「」؟،।-] )""",
    re.X,
)
_QUOTED = re.compile(
    r"""(?<!\w)(?:"([^"]+)"|'([^']+)'|`([^`\s][^`]*)`|[«「„]([^«»「」„"]+)[»」"])(?!\w)"""
)
_THOUSANDS = re.compile(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_HOW_MUCH_IS = re.compile(r"(?i)\bhow much (?:is|are)\b")
_COSTS = re.compile(r"(?i)\bhow much do(?:es)? ([\w' -]{1,60}?) cost\b")
_FILE = re.compile(r"^\.|\w\w\.\w")


class Kind(Enum):
    GRAMMAR = auto()
    WORD = auto()
    NUMBER = auto()
    CODE = auto()
    """A word with a digit or a sign in it: S3, C++, .env."""
    SYMBOL = auto()


class Word(NamedTuple):
    text: str
    key: str
    """Shared by a word's forms: pay, Paid, paying."""
    kind: Kind


class Wording(NamedTuple):
    text: str
    words: tuple[Word, ...]
    """Without the punctuation of sentences."""
    quotes: tuple[str, ...]

    def of(self, *kinds: Kind) -> list[Word]:
        return [word for word in self.words if word.kind in kinds]

    def lacking_in(self, other: "Wording", *kinds: Kind) -> list[Word]:
        present = {word.key for word in other.words}
        return [word for word in self.of(*kinds) if word.key not in present]

    def bare(self) -> str:
        """The same for two questions that differ only in punctuation, capitals or contractions."""
        return " ".join(word.text.lower() for word in self.words) or self.text


def tidy(question: str) -> str:
    """The question as the models read it."""
    return " ".join(plain(nfc(question.encode(errors="replace").decode())).split())


@lru_cache(maxsize=64)
def compared(a: str, b: str) -> tuple[Wording, Wording]:
    """Two questions, each without the typos and acronyms of what the other spells out."""
    x, y = wording_of(a), wording_of(b)
    return _mended(x, y), _mended(y, x)


def _mended(one: Wording, other: Wording) -> Wording:
    meant = [word.text.lower() for word in other.lacking_in(one, Kind.WORD)]
    meant = [word for word in meant if len(word) > 3 and english.lemma(word)]
    text = one.text
    if price := _HOW_MUCH_IS.search(other.text):
        # The verifier doubts that "how much is it" asks what it costs.
        text = _COSTS.sub(rf"{price[0]} \1", text)
    for word in one.lacking_in(other, Kind.WORD):
        typed = word.text.lower()
        if not (english.lemma(typed) or english.is_proper(typed)):
            slips = (each for each in meant if _is_slip(typed, each))
            if spelled := next(slips, None) or _expansion(typed, other):
                text = re.sub(rf"\b{re.escape(word.text)}\b", spelled, text)
    return one if text == one.text else wording_of(text)


def _expansion(acronym: str, other: Wording) -> str | None:
    if not (3 <= len(acronym) <= 5 and acronym.isascii() and acronym.isalpha()):
        return None
    words = "[ -]".join(f"{letter}[a-z]+" for letter in acronym)
    found = re.search(rf"\b{words}\b", other.text, re.I)
    return found[0] if found else None


def _is_slip(typed: str, meant: str) -> bool:
    # One letter in place of another makes a new term as often as a typo: ethanol, ethanal.
    plausible = sorted(typed) == sorted(meant) or (len(meant) > 4 and len(typed) != len(meant))
    return plausible and typed[0] == meant[0] and OSA.distance(typed, meant, score_cutoff=1) == 1


@lru_cache(maxsize=2048)
def wording_of(question: str) -> Wording:
    text = tidy(question)
    # Up to two, a number's word has other uses: "a new one", "a 30 second wait".
    spelled = alpha2digit(spelled_out(text), "en", threshold=3)
    quotes = tuple("".join(groups) for groups in _QUOTED.findall(text))
    # Unquoted, so that the end of '5' is not taken for feet.
    tokens = _TOKEN.finditer(_QUOTED.sub(lambda found: found[0][1:-1], spelled))
    return Wording(text, tuple(_word(token) for token in tokens if token.lastgroup), quotes)


def _word(token: re.Match[str]) -> Word:
    text, low = token[0], token[0].lower()
    if number := token["number"]:
        value = number.replace(",", "") if _THOUSANDS.fullmatch(number) else number
        return Word(text, value, Kind.NUMBER)
    if not token["word"]:
        return Word(text, text, Kind.SYMBOL)
    if _FILE.search(text) or not text.replace(".", "").isalpha():
        return Word(text, low, Kind.CODE)
    if low in english.GRAMMAR:
        return Word(text, low, Kind.GRAMMAR)
    return Word(text, (english.lemma(low) or low).lower(), Kind.WORD)


def is_reordered(a: Wording, b: Wording) -> bool:
    """Whether they share four fifths of their words, and some of those have moved."""
    x, y = ([word.text.lower() for word in each.words] for each in (a, b))
    shared = (Counter(x) & Counter(y)).total()
    return shared >= 0.8 * max(len(x), len(y)) and shared > LCSseq.similarity(x, y)
