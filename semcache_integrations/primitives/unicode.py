"""Unicode normalisation that takes linear time."""

import re
import unicodedata

# Sorting a run of combining marks is quadratic. No language has runs this long.
_LONG_RUN = re.compile(r"[^\w\s\x00-\x7f]{64}")


def nfc(text: str) -> str:
    """Not NFKC, which would make "x²" the same as "x2"."""
    return text if text.isascii() or _LONG_RUN.search(text) else unicodedata.normalize("NFC", text)
