"""Whether a question is in English, the one language of the default models."""

import re
from functools import lru_cache

from . import spelling

_OTHER_SCRIPT = re.compile(r"(?=[^\W\d])[\u0400-\U0010ffff]")
# No other common language has these.
_ENGLISH_ALONE = re.compile(
    r"\b(?:the|how|what|which|why|when|where|who|does|could|should|would|you|your|my|with"
    r"|this|that|and|there|about|from|have)\b|\b(?:can|do|am) i\b",
    re.I,
)


@lru_cache(maxsize=2048)
def is_english(question: str) -> bool:
    """Jargon and typos are in no dictionary, so a word of English grammar lowers the bar."""
    if _OTHER_SCRIPT.search(question):
        return False
    words = re.findall(r"[^\W\d_]{2,}", question)
    # A capital marks a name, which belongs to no language, unless every word has one.
    plain = [word for word in words if word.islower()] or words
    if words and (len(words) < 4 or spelling.lemma(words[0].lower())) and words[0] not in plain:
        plain.append(words[0])
    unknown = [w for w in map(str.lower, plain) if not (spelling.lemma(w) or spelling.is_proper(w))]
    if len(unknown) == 1 < len(plain) and spelling.respell(unknown[0]) != unknown[0]:
        return True
    return len(unknown) <= len(plain) * (0.6 if _ENGLISH_ALONE.search(question) else 0.3)
