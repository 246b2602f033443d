"""Removes what can't change an answer: greetings, thanks, contractions and stock phrases."""

import re
import unicodedata
from functools import lru_cache

QUOTED = re.compile(
    r"""(?<!\w)(?:"([^"]+)"|'([^']+)'|`([^`\s][^`]*)`|[«「„]([^«»「」„"]+)[»」"])(?!\w)"""
)

_TYPOGRAPHY = str.maketrans("‘’´“”–—−", "'''\"\"---")
_LOOSE_SPACE = re.compile(r" (?=[,.?!;:]+(?: |$)|n't\b|'(?:s|m|d|ve|re|ll)\b)", re.I)
_PLAIN_FORMS = [
    (re.compile(pattern, re.I), full)
    for pattern, full in (
        (r"\bcan'?t\b|\bcannot\b", "can not"),
        (r"\bwon'?t\b", "will not"),
        (r"\b(do|does|did|is|are|was|were|has|have|had|[cw]ould|should|must)n'?t\b", r"\1 not"),
        (r"\b(what|where|how|that|there)'?s\b|\b(it|who|when|why|he|she|here)'s\b", r"\1\2 is"),
        (r"\bi'm\b|\b(?-i:[Ii]m)\b", "I am"),
        (r"\b(i)'?ve\b|(?<=\w)'ve\b", r"\1 have"),
        (r" & ", " and "),
        (r"(?<=\w)'re\b", " are"),
        (r"(?<=\w)'ll\b", " will"),
        (r"\b(i|we|you|they)'d\b", r"\1 would"),
        (r"\b(do|can|are|will|would|could) (?-i:u)\b", r"\1 you"),
        # Stock phrases. The verifier reads each as a claim, which the other question doesn't make.
        (r"^(i|we) (?:would like|wish|need) to\b", r"\1 want to"),
        (r"\b(?:(?:am i|(?:will|would) i be) able|is it possible for me) to\b", "can I"),
        (r"(?<=\bare )the names of (?=the )", ""),
        (r"\bin order to\b", "to"),
        (r"\b(how) (?:(?:can|could|would) i|to)\b", r"\1 do I"),
    )
]
_COURTESY = (
    r"hi|hello|hey|good (?:morning|afternoon|evening)|excuse me|sorry|ok|okay|so|um|quick question"
    r"|please|pls|plz|kindly|(?:many )?thanks|thank you|thx|cheers|(?:can|could) you help|help"
)
# A greeting is set off by punctuation. In "Hello world in C" it is the subject.
_OPENING = re.compile(
    rf"^(?:(?:{_COURTESY})(?: there| team| me| please)*[,.!?:]+ |(?:please|pls|kindly|hi|hey) )+",
    re.I,
)
_CLOSING = re.compile(
    rf"(?:(?<=[,.!?]) (?:{_COURTESY}|please (?:help|advise))"
    r"(?: a lot| (?:so|very) much| in advance| me| please)*[,.!?]*){1,3}$"
    r"|(?<!say)(?<!word)(?<! for)(?<! to)(?<! of) (?:please|pls)[.!?]*$",
    re.I,
)
_PREAMBLE = re.compile(
    r"^(?:(?:(?:can|could|would) (?:you|someone|anyone) (?:please |kindly )?)?"
    r"(?:tell me|let me know|explain(?: to me)?|show me)"
    r"|do you know|(?:may|can) i ask|i (?:would like|want|need) to know|i (?:was|am) wondering"
    r"|i wonder),? (?=(?:how|what|when|where|which|who|why)\b)",
    re.I,
)


@lru_cache(maxsize=256)
def tidy(question: str) -> str:
    """The question as the models read it."""
    text = unicodedata.normalize("NFC", question.encode(errors="replace").decode())
    text = " ".join(text.translate(_TYPOGRAPHY).split())
    text = _LOOSE_SPACE.sub("", text)
    if QUOTED.search(text):
        return _without_courtesy(text)
    for form, plain in _PLAIN_FORMS:
        text = form.sub(plain, text)
    return _without_courtesy(text)


def as_sentence(text: str) -> str:
    """With the capital and the end mark that the verifier saw in training."""
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?", "!")) else "?")


def _without_courtesy(text: str) -> str:
    bare = _PREAMBLE.sub("", _CLOSING.sub("", _OPENING.sub("", text))).rstrip(", ")
    return bare or text
