"""Keeps a prompt text in a spreadsheet, and gives it back unchanged."""

import re

# A spreadsheet that is set to another separator starts a new cell after any of these.
_CELL_START = r"(?:^|(?<=[,;\t\r\n]))"
_FORMULA = r"""[ "']*+[=+\-@＝＋－＠]"""
# It would also rewrite 007, 1/2, May 5 and TRUE, and drop a leading space or apostrophe.
_VALUE = r"[^\w\"]|\d|(?i:true|false)\s*\Z|[^\W\d]{3,9}[ ./-]*\d[\d\s,./:'-]*+\Z"

_UNSAFE = re.compile(rf"{_CELL_START}(?={_FORMULA})|^(?={_VALUE})")
_MARKED = re.compile(rf"{_CELL_START}'(?={_FORMULA})|^'(?={_VALUE})")


def as_cell(text: str) -> str:
    """Put an apostrophe wherever a spreadsheet could start to read a formula or a value."""
    return _UNSAFE.sub("'", text)


def from_cell(cell: str) -> str:
    return _MARKED.sub("", cell)
