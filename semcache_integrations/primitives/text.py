"""The plain form of what people type, for the rules and the matcher alike."""

import re

QUESTION_SLOT = "{question}"
"""Marks where the question stands in a request's instructions."""

# Not NFKC, which takes quadratic time on a run of combining marks.
_TYPOGRAPHY: dict[int, str] = {
    **{code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},  # full-width forms
    **{zero + n: str(n) for zero in (0x660, 0x6F0, 0x966, 0x9E6, 0xE50) for n in range(10)},
    **dict.fromkeys([0xA0, *range(0x2000, 0x200B), 0x202F, 0x3000], " "),
    **dict.fromkeys([*range(0x2010, 0x2014), 0x2212], "-"),
    **dict.fromkeys([0xAD, *range(0x200B, 0x2010), *range(0x202A, 0x202F), 0x2060, 0xFEFF], ""),
    **dict.fromkeys(map(ord, "‘’´"), "'"),
    **dict.fromkeys(map(ord, "“”"), '"'),
}
_NEGATED = "do does did is are was were has have had could would should must"
_WRITTEN = {
    **{f"{verb}n't": f"{verb} not" for verb in _NEGATED.split()},
    **{f"{word}'s": f"{word} is" for word in ("what", "where", "when", "who", "how", "that")},
    "there's": "there is",
    "can't": "can not",
    "cannot": "can not",
    "won't": "will not",
    "i'm": "I am",
    "i've": "I have",
    "wanna": "want to",
}
_CONTRACTIONS = {
    **_WRITTEN,
    # These are no other word when their apostrophe is left out, as "it's" and "we'll" would be.
    **{short.replace("'", ""): full for short, full in _WRITTEN.items()},
    **{f"{word}'s": f"{word} is" for word in ("it", "why", "he", "she", "here")},
    "let's": "let us",
}
_ENDINGS = {"re": "are", "ve": "have", "ll": "will", "d": "would"}
_WORD = re.compile(r"\w++(?:'\w++)?")


def plain(text: str) -> str:
    """With ASCII quotes, hyphens, spaces and digits, and without invisible characters."""
    return text if text.isascii() else text.translate(_TYPOGRAPHY)


def spelled_out(text: str) -> str:
    """Plain text without its contractions: "Whats" becomes "What is"."""
    return _WORD.sub(_full_form, text)


def _full_form(found: re.Match[str]) -> str:
    word = found[0]
    stem, _, ending = word.partition("'")
    if (full := _CONTRACTIONS.get(word.lower())) and word != "IM":
        return full.capitalize() if word[0].isupper() else full
    return f"{stem} {_ENDINGS[ending.lower()]}" if ending.lower() in _ENDINGS else word
