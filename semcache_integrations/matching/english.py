"""English words, and whether a question is made of them. The default models know no others."""

import re
from collections.abc import Mapping
from functools import lru_cache

GRAMMAR = frozenset(
    """a an the this that these those any some my our your his her their its i me we us myself you
    yourself to into onto from in on at of for about regarding concerning with using via through by
    than as between per and or be am is are was were been being do does did done doing have has had
    having can could may might must shall should will would it they them there here what which who
    whom whose when where why how whether if but so then because since also too just while though
    although however he him she itself himself herself up out something anything someone somebody
    anyone anybody somewhere anywhere""".split()  # noqa: SIM905
)
NEGATIONS = frozenset(("not", "no", "never", "none", "nothing", "nor", "without", "non"))

_OTHER_SCRIPT = re.compile(r"(?=[^\W\d])[\u0400-\U0010ffff]")
# Of the small words, those that no other common language has.
_ENGLISH_ALONE = re.compile(
    r"\b(?:the|how|what|which|why|when|where|who|does|did|could|should|would|you|your|my|with|not"
    r"|this|that|and|there|about|from|have)\b|\b(?:can|do|am) [iu]\b",
    re.I,
)


def lemma(word: str) -> str | None:
    """The dictionary form of a lower-case word. None for most names, jargon and typos."""
    return _dictionary().get(word)


def is_proper(word: str) -> bool:
    return word.capitalize() in _dictionary()


@lru_cache(maxsize=2048)
def is_english(question: str) -> bool:
    """Jargon and typos are in no dictionary, so a word of English grammar lowers the bar."""
    if _OTHER_SCRIPT.search(question):
        return False
    words = re.findall(r"[^\W\d_]{2,}", question)
    # A capital marks a name, which belongs to no language, unless every word has one.
    plain = [word for word in words if word.islower()] or words
    if words and (len(words) < 4 or lemma(words[0].lower())) and words[0] not in plain:
        plain.append(words[0])
    unknown = [word for word in map(str.lower, plain) if not (lemma(word) or is_proper(word))]
    if _ENGLISH_ALONE.search(question):
        return len(unknown) <= 0.75 * len(plain)
    known = sum(len(word) > 3 for word in plain if word.lower() not in unknown)
    return len(unknown) <= max(0.3 * len(plain), known)


@lru_cache(maxsize=1)
def _dictionary() -> Mapping[str, str]:
    # An import runs once however many threads arrive together, which a cache does not ensure.
    from .dictionary import FORMS

    return FORMS
