"""Questions that must be matched by their exact text, as far as the text itself shows it."""

import re

from ..policy import WORDING_TASK, asks_about_wording
from ..types import Reason
from .models import TOO_LONG, UNKNOWN_CHARACTERS

LONGEST = 2000
"""Characters. No guard or model sees more, which bounds their time."""

CODE = Reason("code", "the question holds code or structured data")

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\ud800-\udfff\ufffd]")
_CODE_SHAPES = (
    r"```",
    r"""\{\s*["']?[\w$-]+["']?\s*[:=,]|\A\s*[{\[]|\[\s*(?:["'{\[]|-?[\d.]+\s*,)""",  # JSON
    r"(?:\{|\);)[ \t]*$|\n(?:\t|  )[ \t]*[^\s*•-]",  # a block, a statement, indentation
    r"""\w\([^()\n]{0,80}[\w"'](?<!\(s)\)|\w\[[^\]\n]{1,80}\]""",  # a call, an index
    r"""\w(?:=|==|=>)["'\w\[{(]|\w (?:[-+*/:]?=|=>) ["'\w\[{(]""",  # an assignment
    r"</\w+>|<\w+ [\w-]+=",  # markup
    r"\$[({]| (?:\|\|?|&&) [a-z]+ -",  # a shell line
    r"^ *[a-z][\w-]*: .*\n *[a-z][\w-]*: ",  # YAML
    r"\w[,\t|][\w.-]+\r?\n[\w.-]+[,\t|]\w",  # rows of a table
    r"^ *(?:def|class|import|from) [\w.]+(?:[(:]| import |$)",
    r"\bSELECT .*\bFROM\b|(?i:\bselect (?:\*|\w+,).*\bfrom\b|\Aselect \w+ from \w+ where\b)",
    r"\b(?:INSERT INTO|DELETE FROM|UPDATE \w+ SET)\b",
)
_CODE = re.compile("|".join(_CODE_SHAPES), re.MULTILINE)


def literal(question: str, instructions: str) -> Reason | None:
    if len(question) > LONGEST:
        return TOO_LONG
    if _UNPRINTABLE.search(question):
        return UNKNOWN_CHARACTERS
    if _CODE.search(question):
        return CODE
    return WORDING_TASK if asks_about_wording(question, instructions) else None
