"""Undo what copying from a page, a URL or a JSON string does to text."""

# Not NFKC, which takes quadratic time on a run of combining marks.
_PLAIN: dict[int, str] = {
    **{code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},  # full-width forms
    **{zero + n: str(n) for zero in (0x660, 0x6F0, 0x966, 0x9E6, 0xE50) for n in range(10)},
    **dict.fromkeys([0xA0, *range(0x2000, 0x200B), 0x202F, 0x3000], " "),
    **dict.fromkeys([*range(0x2010, 0x2014), 0x2212], "-"),
    **dict.fromkeys([0x2018, 0x2019, 0xB4], "'"),
    **dict.fromkeys([0x201C, 0x201D], '"'),
    **dict.fromkeys([0xAD, *range(0x200B, 0x2010), *range(0x202A, 0x202F), 0x2060, 0xFEFF], ""),
}
_ESCAPES = {"\\n": "\n", "\\t": " ", '\\"': '"', "\\_": "_", "%40": "@", "&#64;": "@"}


def plain(text: str) -> str:
    if not text.isascii():
        text = text.translate(_PLAIN)
    for escaped, character in _ESCAPES.items():
        text = text.replace(escaped, character)
    return text
