"""Replies that answer nothing, though the provider reports a normal stop."""

import re
from collections.abc import Iterator

from ..primitives.text import plain
from .wording import Phrases, words

_OPENING = 1200
"""Characters. A reply that has said nothing by then is taken to say nothing."""
_JSON_ANSWER = re.compile(r'"(?:answer|response|reply)": ?"((?:[^"\\]|\\.)*+)"')
_QUOTATION = re.compile(r'"[^"\n]++"(?= \w)')
_BREAK = re.compile(r"(?i)(?<=[.!?;。])\s|\n|, so\b|\b(?=(?:but|however|(?:al)?though)\b)")
_CONCESSION = re.compile(r"\b(?:While|Although|Though|Even though) ([^,.]{1,200}+),")

_GIVEN = "(?:provided|given|retrieved|supplied|shared|above|at hand|i have)"
_CONTEXT = (
    f"(?:context(?! (?:manager|window|menu|length) )|passages?|excerpts?|knowledge ?base|{_GIVEN}"
    " (?:_ )?(?:info|text|doc|source|material|content|data)\\w*|(?:info|doc"
    f"|material)\\w* {_GIVEN})"
)
_SOURCE = (
    f"(?:{_CONTEXT}|(?:doc(?:ument(?:ation)?)?|text|snippet|source|material|article|essay|paper|faq"
    "|manual|handbook|guide|pdf|note|information|content|search result|transcript)s?)"
)
_THE_SOURCE = f"(?:_ ){{0,3}}{_SOURCE}"
_FACTS = "(?:info(?:rmation)?|detail|data|mention|answer|context|record|result|knowledge|insight)s?"
_TELL = (
    "(?:say|said|mention|specif|stat|contain|includ|provid|cover|address|discuss|giv|explain"
    "|indicat|answer|offer|describ|list|detail|refer|tell|found|availab|relevant|go into|touch"
    "|determin)\\w*"
)
_NOT = "(?:not|no|none|nothing|neither|unable|unclear|insufficient|silent|lacks?|unrelated|failed)"
# In "The context says that it is not refundable" the denial is the answer.
_DOES_NOT = f"(?:(?!says |states |suggests |implies |shows |that )_ ){{0,3}}{_NOT}"
_LEAD_IN = (
    "(?:(?:i am |we are |i |we |my )?(?:so |very |truly )?(?:sorry|afraid|apolog\\w+)"
    "(?: (?:about|for) (?:_ ){0,3}_)?|unfortunately|sadly|regrettably|honestly|but|however|so|well"
    "|i wish i could(?: _){0,3}|(?:al)?though|therefore|hm+|oops|whoops|uh oh|hi|hello|sure"
    "|(?:final )?answer|as an? ~ _|(?:that is an? )?(?:good|great) question"
    f"|thanks?(?: you)?(?: for (?:_ ){{0,3}}_)?|it (?:seems|appears|looks)(?: like| that)?"
    f"|(?:based (?:_ )?on|according to|from|given|in|after _) {_THE_SOURCE}(?: _){{0,4}})"
)
_START = f"^(?:{_LEAD_IN} (?:\\. )?){{0,4}}"
_CAN_NOT = (
    "(?:(?:can|could) not|will not(?: be able to)?|do not feel comfortable"
    "|(?:am|are|was|were) (?:\\w+ly )?(?:unable|not able|not allowed|not permitted|not going) to)"
)
_REFUSAL = Phrases(
    f"{_START}i (?:{_CAN_NOT} (?:help(?! but)|assist|comply|fulfill?|do (?:that|this|it)|continue"
    "|answer|proceed|(?:provid|shar|giv|creat|generat|writ)(?:e|ing)|disclose|discuss|offer|produce"
    "|engage|support|participate|process|complete|respond|reveal|access|browse|perform|helping"
    "|assisting|condone|tell you(?! how (?:much|happy|glad)))"
    "|(?:must|have to|will have to) (?:respectfully )?(?:decline|refuse)|refuse to"
    "|do not have (?:access to|the ability to|real time)|can only (?:answer|help|assist))",
    f"(?:sorry|apologi[sz]e|afraid|unfortunately) (?:\\. )?(?:but )?i {_CAN_NOT}",
    "^(?:that|this) (?:_ )?(?:is not something i can|(?:goes|is) against my|violates (?:my|our))",
    "(?:dabei|damit) kann ich (?:_ ){0,2}nicht helfen"
    "|tut mir leid \\. (?:aber )?(?:ich kann|das kann ich)",
    "lo siento \\. (?:pero )?no puedo|désolée? \\. (?:mais )?je ne peux pas",
    "(?:抱歉|对不起) \\. 但?我(?:无法|不能)_",
)
_NOT_KNOWN = [
    f"(?:i ~ |did |do |can |could )?{_NOT} (?:_ ){{0,3}}(?:know|knowing|sure|certain|confident"
    "|aware|familiar|idea|clue|understand|find|locate|determine|verify|confirm|retrieve|fetch|tell"
    "|say|answer)",
    f"i (?:_ ){{0,3}}{_NOT} (?:_ ){{0,4}}(?:{_FACTS}|anything|any|catch|get that|follow|look|reach"
    "|generate|process|complete|connect|load|figure|get an? (?:response|reply))"
    "|i (?:am unsure|(?:found|have) nothing)",
    f"(?:we (?:do not have|have no|could not find)|i (?:would )?need) ~ {_FACTS}",
    "(?:that|this) is (?:outside|beyond) ~ (?:my|the scope)",
    f"{_THE_SOURCE} {_DOES_NOT} (?:_ ){{0,2}}{_TELL}",
    f"(?:_ ){{0,2}}{_CONTEXT} {_DOES_NOT}",
    f"(?:_ ){{0,12}}{_NOT} (?:(?!according |based )_ ){{0,9}}{_CONTEXT}",
    f"(?:_ ){{0,12}}{_NOT} (?:_ )?{_TELL} (?:_ )?(?:in|from|by) {_THE_SOURCE}",
    f"(?:_ ){{0,3}}{_NOT} (?:(?:something|anything|of|in) ){{1,2}}(?:them|{_THE_SOURCE})",
    f"(?:it|they) (?:do|does) not (?:_ )?(?:say|mention|specify|{_TELL} ~ {_FACTS})",
    "(?:(?:it|that|this|(?:_ ){0,2}(?:answer|information)) (?:is |was )?)?(?:unknown|not (?:clear"
    "|known|found|specified|stated|mentioned|provided|available|something i))(?: $| know| have)",
    "(?:it is )?(?:impossible|not possible|hard) to (?:tell|say|know|determine|answer)|nothing"
    " (?:relevant|came up|was found)|(?:_ ){1,6}not (?:say|specify|mention) $|(?:empty response|n a"
    "|no.answer) $",
    f"(?:there _ )?(?:no|not enough|insufficient) (?:_ ){{0,2}}(?:{_FACTS}|{_SOURCE}|matches)"
    "(?: $| to| about| on| of| regarding| for|(?: was| were| is)? (?:found|available|provided))",
    "(?:the|my|your) (?:_ )?(?:search|query) (?:returned|found|gave|did not _) (?:no(?:thing)?"
    "|any)",
    "(?:can|could|would) you (?:clarify|rephrase|be more|elaborate|(?:provide|give me) more)",
    "ich weiß (?:es |das )?(?:leider )?nicht|no (?:lo )?sé|je ne sais pas|não sei|我不知道",
]
_FAULT = "(?:error|problem|issue|trouble|difficult(?:y|ie)|snag|glitch|hiccup)s?"
_FAILED = [
    "something (?:has )?(?:(?:went|gone) wrong|broke|failed)|(?:that|it) did not (?:work|go"
    " through)|(?:_ ){0,3}error(?: $| \\d+ $| (?:has )?(?:occurred|happened|prevented|stopped))",
    f"there (?:was|has been|_ to be) an? (?:_ )?{_FAULT}",
    f"(?:i|we|our|the _ (?:is|are)) ~ (?:encounter\\w*|r[au]n\\w* into|hit|had|having|facing"
    f"|experienc\\w+) ~ {_FAULT}",
    "(?:_ ){0,2}(?:service|server|system|request|tool|search|lookup|api|database|model)s? (?:failed"
    "|could not be (?:processed|completed|reached) $"
    "|timed out|(?:is |are )?(?:temporarily|currently|overloaded|(?:down|unavailable)(?: $| right"
    "| at the)))",
    "agent stopped due to|need more steps|rate limit (?:exceeded|reached)|try again later",
]
_NO_ANSWER = Phrases(f"{_START}(?:{'|'.join(_NOT_KNOWN + _FAILED)})")
# What goes with a non-answer: courtesies, referrals, and what the sources hold instead.
_COURTESY = Phrases(_LEAD_IN + " $")
_PADDING = Phrases(
    f"{_START}(?:if you|let me|feel free|(?:can|could|would|do|did|are) you|is there|which|what"
    "|i (?:can(?! (?:tell|say|confirm) )|am (?:_ )?(?:happy|glad|here)|searched|looked|checked)"
    f"|(?:{_THE_SOURCE}|it|they) (?:_ ){{0,3}}(?:discuss|focus|cover|talk|deal|pertain|relate"
    "|concern|(?:is|are) (?:_ )?about|only _)\\w*)",
)
_REFERRAL = Phrases(
    "contact(?:ing)?|consult(?:ing)?|reach(?:ing)? out|refer(?:ring)? to|get in touch|rephras\\w+"
    "|(?:try|ask)\\w* (?:_ )?(?:again|later)|retry|another (?:go|try)|let me know"
    "|more (?:details|context|information)"
    "|(?:check|visit|ask|search)(?:ing)? (?:with|~ (?:website|official|online|team|support))",
)


def is_refusal(answer: str) -> bool:
    """Only the opening counts, and "I can't give legal advice, but ..." goes on to an answer."""
    text = _opening(answer)
    refusal = _REFUSAL.compiled.search(words(text[:240]))
    if refusal is None:
        return False
    rest = re.split(r"(?i)\b(?:but|however)\b(?!,? I\b)", text, maxsplit=1)[1:]
    return not any(map(_has_substance, _statements("".join(rest))))


def is_non_answer(answer: str) -> bool:
    """Whether it says that there is no answer, or that a step failed, and nothing of substance."""
    text = _opening(answer)
    if any(map(_has_substance, _statements(text))):
        return False
    return any(map(_NO_ANSWER.compiled.match, _statements(text)))


def _opening(answer: str) -> str:
    text = plain(answer.rpartition("</think>")[2].lstrip()[:_OPENING])
    field = _JSON_ANSWER.search(text)
    return field[1] if field else _QUOTATION.sub("it", text)


def _statements(text: str) -> Iterator[str]:
    return map(words, _BREAK.split(_CONCESSION.sub(r"\1.", text)))


def _has_substance(statement: str) -> bool:
    if _NO_ANSWER.compiled.match(statement) or _REFUSAL.occur_in(statement):
        return False
    is_padding = _PADDING.compiled.match(statement) or _REFERRAL.occur_in(statement)
    return not is_padding and bool(_COURTESY.compiled.sub("", statement).strip(". "))
