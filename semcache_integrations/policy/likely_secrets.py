"""Words that no prefix or label marks as secret, but that look like one where they stand.

Only prose is read for these, since a payload is full of random ids.
"""

import re

from .secrets import is_stand_in

_LONG_WORD = re.compile(r"(?<![A-Za-z0-9+])[A-Za-z0-9+]{20,}+")
_HEX = re.compile(r"[a-z]{0,6}[0-9a-f]+", re.IGNORECASE)
_PIECE = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]+|[a-z]+|\d+")
_NAMES_AN_ID = re.compile(
    r"(?:id|hash|sha\d*|digest|checksum|signature|base64|commit)"
    r"""["']?[ :=,-]{1,3}["']?(?:[a-z]+[_-])?$""",
    re.IGNORECASE,
)

_REACH = 64
"""Characters between a word and the mention that makes it suspect."""
_MIXED_WORD = re.compile(
    r"(?<![\w!@#$%^&*.+~-])(?=[A-Za-z_.~+-]*+[\d!@#$%^&])[\w!@#$%^&*.+~-]{8,}+"
)
_PASSWORD = re.compile(
    r"(?=.*(?-i:[a-z]))(?:.*[!@#$%^&*].*\d|.*\d.*[!@#$%^&*]|[a-z]+[!@#$%^&*]+[a-z]"
    r"|(?!0x|\d+[a-z]+$|(?:windows|office|microsoft|ubuntu|iphone"
    r"|ed)\d+$)(?:[a-z]*+\d){2}[a-z\d]*$)",
    re.IGNORECASE | re.ASCII,
)
_TOKEN = re.compile(r"(?=(?:\D*+\d){4})(?=.*[A-Za-z])(?:\w{20}|(?:[A-Za-z\d]{4,12}-){3})[\w-]*")
_OF_A_PASSWORD = re.compile(
    r"(?<![a-z])(?:pass? ?(?:w[or]{0,2}ds?|code|phrase)|pwd?|credentials|creds|auth"
    r"|user.{1,32} pass|(?:log|sign)(?:ged|ging|ed|ing)?[ -]?in)(?![a-z])"
)
_OF_A_TOKEN = re.compile(
    r"(?<![a-z])(?:(?:api|access|licen[cs]e|product|activation|my|our|this|the)[ _-]?key"
    r"|token|secret|cookie|session|auth|authorization|credentials?)(?![a-z])"
)


def has_likely_secret(text: str) -> bool:
    return _has_random_word(text) or any(map(_is_suspect, _MIXED_WORD.finditer(text)))


def _has_random_word(text: str) -> bool:
    """Whether it holds what may be the key of an unknown service. Hashes and UUIDs don't count."""
    return any(
        _is_random(found[0][:64])
        and not _NAMES_AN_ID.search(text, max(0, found.start() - 32), found.start())
        and not text.endswith("/", 0, found.start())  # the rest of a path, or of base64
        for found in _LONG_WORD.finditer(text)
    )


def _is_random(word: str) -> bool:
    if word.isalpha() or _HEX.fullmatch(word):
        return False
    # A name in camel case falls into words; random text falls into ones and twos.
    return len(word) / max(1, len(_PIECE.findall(word))) < 2.8


def _is_suspect(found: re.Match[str]) -> bool:
    """Whether a word has a password's or a token's shape, close to a mention of one."""
    word = found[0][:80].strip("*.")
    if _TOKEN.fullmatch(word):
        mention = _OF_A_TOKEN
    elif _PASSWORD.match(word) and not re.search(r"@.+\.|%[\dA-F]{2}", word):
        mention = _OF_A_PASSWORD
    else:
        return False
    text, (start, end) = found.string, found.span()
    around = f"{text[max(0, start - _REACH) : start]} {text[end : end + _REACH]}".lower()
    return bool(mention.search(around)) and not is_stand_in(word)
