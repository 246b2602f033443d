"""Questions whose exact wording matters."""

import re

from ..reason import Reason

_CODE = re.compile(r"```|^\s*[{\[]|\n[ \t]{2,}\S")
_TASK = re.compile(r"\b(translat|proofread|summari[sz])", re.I)


def literal(question: str, instructions: str) -> Reason | None:
    if len(question) > 2000:
        return Reason("too_long", "the question is longer than the embedder can read")
    if _CODE.search(question):
        return Reason("code", "the question holds code or data")
    if _TASK.search(question) or _TASK.search(instructions):
        return Reason("wording_task", "the wording is the task's input")
    return None
