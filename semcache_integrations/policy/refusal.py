"""Answers in which the model declines, though the provider reports a normal stop."""

from ..primitives.text import plain
from .wording import Phrases, words

_OPENING = 240
_APOLOGY = (
    "(?:(?:i am |i )?(?:so |very |truly )?(?:sorry|afraid|apologi[sz]e)|unfortunately|but|however"
    "|so"
    "|as an? (?:_ ){1,3}) ?"
)
_CAN_NOT = (
    "(?:can not|will not(?: be able to)?"
    "|am (?:unable|not able|not allowed|not permitted|not going) to"
    "|do not feel comfortable)"
)
_REFUSAL = Phrases(
    f"^(?:{_APOLOGY}){{0,2}}i (?:"
    f"{_CAN_NOT} (?:help(?! but)|assist|comply|fulfill?|answer|do (?:that|this|it)|continue|proceed"
    "|provid(?:e|ing)|shar(?:e|ing)|disclose|discuss|giv(?:e|ing)|offer|creat(?:e|ing)"
    "|generat(?:e|ing)"
    "|writ(?:e|ing)|produce|engage|support|participate|process|complete|respond|reveal|access"
    "|browse"
    "|perform|helping|assisting|condone|tell you(?! how (?:much|happy|glad)))"
    "|(?:must|have to|will have to) (?:respectfully )?(?:decline|refuse)|refuse to"
    "|do not have (?:access to|the ability to|real time))",
    f"(?:sorry|apologi[sz]e|afraid|unfortunately) (?:\\. )?(?:but )?i {_CAN_NOT}",
    "^(?:that|this) (?:_ )?(?:is not something i can|(?:goes|is) against my|violates (?:my|our))",
    "(?:dabei|damit) kann ich (?:_ ){0,2}nicht helfen"
    "|tut mir leid \\. (?:aber )?(?:ich kann|das kann ich)",
    "lo siento \\. (?:pero )?no puedo|désolée? \\. (?:mais )?je ne peux pas",
    "(?:抱歉|对不起) \\. 但?我(?:无法|不能)_",
)


def is_refusal(answer: str) -> bool:
    """Only the opening counts: a caveat after a real answer is no refusal."""
    opening = plain(answer.rpartition("</think>")[2].lstrip()[:_OPENING])
    return _REFUSAL.occur_in(words(opening))
