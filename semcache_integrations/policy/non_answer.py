"""Replies that answer nothing, though the provider reports a normal stop."""

import re

from ..primitives.text import plain
from .wording import Phrases, words

_OPENING = 1200
"""Characters. A reply that has said nothing by then is taken to say nothing."""
_JSON_ANSWER = re.compile(r'"(?:answer|response|reply)": ?"((?:[^"\\]|\\.)*+)"')
_QUOTATION = re.compile(r'"[^"\n]++"(?= \w)|(?<=\w )"[^"\n]++"')
_BREAK = re.compile(r"(?i)(?<=[.!?;。])\s|\n|, so\b|\b(?=(?:but|however|(?:al)?though|probably)\b)")
_EXCEPTION = re.compile(r"\w*(?:Error|Exception): |Traceback \(")
_CONCESSION = re.compile(r"\b(?:While|Although|Though|Even though) ([^,.]{1,200}+),")

_GIVEN = "(?:provided|given|retrieved|supplied|shared|uploaded|attached)"
_CONTEXT = f"(?:context(?! manager| window| menu)|passage|excerpt|knowledge ?base|the {_GIVEN} _)"
_SOURCE = (
    f"(?:{_CONTEXT}|doc(?:ument(?:ation)?)?|text|snippet|source|material|article|essay|paper|faq"
    "|pdf|manual|handbook|guide|note|information|content|transcript|report|page|file|chunk|wiki)s?"
)
_FACTS = "(?:info|detail|data|mention|answer|context|record|result|know|idea|clue|match)\\w*"
_SAY = "(?:sa[yi]|mention|specif|stated|explain|indicat|reveal|dis(?:clos|cuss)|tell|determin)\\w*"
_LACKS = (
    "(?:silent|lack(?:s|ing)?|missing|absent|omits?|skips?|leaves? ~ (?:out|open)|vague|irrelevant"
    "|un(?:clear|related|sure|certain|known|aware|familiar|specified|answerable)|insufficient"
    "|incomplete|ambiguous|blank|outside|beyond|out of scope|limit(?:ed|s of)|out of time)"
)
_NOT = f"(?:not?|none|nothing|neither|never|unable|without|zero|0|too|impossible|empty|{_LACKS})"
_FAULT = (
    "(?:(?:error|problem|issue|trouble|difficult[yi]|snag|glitch|hiccup|exception|outage|fault|fail"
    "|crash|expir|overload|overwhelm)(?:e?s|ed|ure)?|wrong|broken?|timed? ?out|down|offline|refused"
    "|exceeded|un\\w+(?:able|ful)|busy|not (?:work|respond|go)\\w*)"
)
_MACHINE = "(?:service|server|system|request|tool|search|lookup|api|database|model|query|session)s?"
_LEAD_IN = (
    "(?:(?:i am |we are |i |we |my )?(?:so |very )?(?:sorry|afraid|apolog\\w+)(?: (?:about"
    "|for) ~ _)?|(?:unfortunate|sad|regrettab|honest)ly|but|however|so|well|(?:al)?though|hm+"
    "|w?h?oops|uh|[ao]h|hi|hello|sure|(?:final )?answer $|as an? ~ _(?= \\.| i )|(?:that is"
    " an? )?(?:good|great) question|thanks?(?: you)?(?: for ~ _)?|it (?:seems|appears|looks)(?:"
    f" like| that)?|(?:based|according|from|given|in|after) (?>~ {_SOURCE}(?= ))(?: _){{0,4}})"
)
_START = f"^(?:{_LEAD_IN} (?:\\. )?){{0,4}}"
_CAN_NOT = (
    "(?:(?:can|could) not|will not(?: be able to)?|do not feel comfortable|(?:am|are|was|were)"
    " (?:\\w+ly )?(?:unable|not able|not allowed|not permitted|not going) to)"
)
_REFUSAL = Phrases(
    f"{_START}i (?:{_CAN_NOT} (?:help(?! but)|assist|comply|fulfill?|do (?:that|this|it)|continue"
    "|answer|proceed|(?:provid|shar|giv|creat|generat|writ)(?:e|ing)|disclose|discuss|offer|produce"
    "|engage|support|participate|process|complete|respond|reveal|access|browse|perform|helping"
    "|assisting|condone|tell you(?! how (?:much|happy|glad)))|(?:must|have to|will have to)"
    " (?:respectfully )?(?:decline|refuse)|refuse to|do not have (?:access to|the ability to"
    "|real time)|can only (?:answer|help|assist))|(?:sorry|apologi[sz]e|afraid|unfortunately)"
    f" (?:\\. )?(?:but )?i {_CAN_NOT}|^(?:that|this) (?:_ )?(?:is not something i can|(?:goes"
    "|is) against my|violates (?:my|our))|(?:dabei|damit) kann ich (?:_ ){0,2}nicht helfen|tut mir"
    " leid \\. (?:aber )?(?:ich kann|das kann ich)|lo siento \\. (?:pero )?no puedo|désolée? \\."
    " (?:mais )?je ne peux pas|(?:抱歉|对不起) \\. 但?我(?:无法|不能)_",
)
# In "The context says that it is not refundable" the denial is the answer.
_OWN = "(?:(?!(?:says|states|suggests|implies|shows|argues|concludes|warns|found|must|that|it) )_ )"
_RULES_OUT = "(?:\\w{3,}ed|be|allow|permit|need|have to|recommend|support|apply|load|\\w+ing)"
# Who or what lacks the answer: the speaker or its sources, and not a thing in the world.
_LACK = Phrases(
    f"{_START}(?:(?:(?:(?:_ ){{0,9}}(?:\\.|and|{_FACTS}) )?i|my (?:_ )?(?:{_SOURCE}|{_MACHINE}"
    f"|knowledge|training|expertise)) {_OWN}{{0,8}}(?:{_NOT}|{_FAULT}|need(?! to corr)|wish|only"
    f"|lost|stumped|confused|loss|hard|guess\\w*)|~ _ me(?: there)? $|(?:_ ){{0,8}}(?:{_NOT}"
    f"|{_FAULT}|over) (?:_ ){{0,8}}(?:i|me|my)|(?:that )?{_OWN}{{0,3}}{_SOURCE}"
    f" {_OWN}{{0,4}}{_NOT}(?<!too)(?! (?:\\w+ly )?{_RULES_OUT} )|(?:(?!based )_ ){{0,12}}{_NOT}"
    f" (?:(?:(?!according |based )_ ){{0,9}}{_CONTEXT}s?|~ (?:in|from|by|something) ~ {_SOURCE}(?:"
    f" _)? $)|{_OWN}{{0,8}}{_NOT} (?:_ )?{_SAY}(?: $| in| by| wh\\w+| how| if| the)|(?:it|they)"
    f" ~ {_NOT} ~ (?:{_SAY}|cover)|(?:neither|none of|nothing in|not one of) ~ {_SOURCE}|~ nothing"
    " (?:on|about)|(?:n a|no.answer|dunno|pardon) $|agent stopped|(?:ich weiß|das weiß ich) ~ nicht"
    f"|no (?:lo )?sé|je ne sais pas|não sei|我不知道)|^but (?:did |does |gives? )?{_NOT}"
)
# Words about the exchange, and words that say nothing. What remains is about the world.
_NO_SUBSTANCE = Phrases(
    f"^{_LEAD_IN}|{_FAULT}|{_NOT}|(?:{_FACTS} (?:on|of|for|to)|about(?! an? | \\d)|regarding"
    f"|wh(?:at|o|y|ich|ether|ile)|how|due to)(?: _)*|{_FACTS}|{_SOURCE}|{_MACHINE}|{_SAY}"
    "|\\w{1,2}|[45]\\d\\d|the|this|these|that|t?here|are|was|were|been|has|have|does|did|can"
    "|[cw]ould|will|for|from|with|and|our|your?|more|many|enough|way|now|right|again|end|back"
    "|\\w{4,}ly|(?:any|some|question|message|provid|given|clear|sens|sure|sorry|unexp|intern|techn"
    "|occur|happen|went|came|seem|experienc|process|complet|retr|reach|connect|f[oui]+nd|rate|limit"
    "|need|possib|availab|relevan|moment|cover|locat|respons)\\w*"
)
# Trouble with the exchange itself. In the present tense it may be a rule about how things work.
_TROUBLE = Phrases(f"{_NOT}|{_FAULT}|something|need more|(?:more|additional) ~ (?:needed|required)")
_EXCHANGE = Phrases(
    f"{_FACTS}|{_SOURCE}|{_MACHINE}|{_SAY}|(?:error|f[oui]+nd|sure|clear|relevan|cover|process"
    f"|respon|un[ask]|step|question|connect|some)\\w*|our|(?:we|there|an?|that) ~ {_FAULT}"
)
_IS_EVENT = Phrases(
    "was|were|did|could|came|went|took|now|currently|(?<!not |.is |are |.be )\\w+ed"
)
_SOMEONE = (
    "(?:team|support|desk|department|service|agent|specialist|professional|representative|manager"
    "|doctor|pharmacist|lawyer|colleague|human|website|online|forum|guide|manual|documentation)s?"
)
_REFERS_ON = Phrases(
    "(?<!can )(?:(?:contact(?:ing)?|(?:check|speak|talk|confirm|take|get)\\w* (?:this "
    "|that up )?(?:with|to|from)|(?:question|one) for) (?:an?|the|y?our|us|_ $)|consult\\w*"
    "|reach(?:ing)? out|get\\w* in touch|ask your _ $|(?:ask|check|visit|see|try|refer|look|rais"
    f"|direct|search|call|contact|transfer|connect you)\\w* (?:_ ){{0,5}}{_SOMEONE}|(?:can|will"
    "|[cw]ould|is) ~ (?:(?:advise|answer|help with) (?:you|that|this)|with you|follow up|best))"
)
_ASKS_AGAIN = Phrases(
    "(?:rephras|reword|clarify|elaborat|resend|specify|repeat)\\w*(?: $| that| it| your| what| the)"
    "|(?:try|ask|say|send|check)\\w* ~ (?:again|later)|retry(?! with)"
    "|(?:another|different) (?:go|try|way)"
    "|(?:be|me|us|provide) ~ more|^(?:(?:can|[cw]ould|did|are) you(?! like| try)|wh\\w+ ~ you(?!"
    " can)|do you mean)|you (?:_ not|may) (?:provide|attach|share|include|enter)d?",
)
_PARTICULARS = Phrases("(?![45]\\d\\d )\\d\\w*|com|if|when|means|then|only|and (?:try|choose|tap)")
_VERDICT = Phrases(
    "i (?:(?:do|would|can|could|did|not) ){0,3}(?:think|believe|doubt|guess _|recommend|advise"
    "|worry|use|agree|say no|see why)|(?:no|any) (?:_ )?(?:problem|error|bug|mistake|issue)s?"
    "|because(?! i )|unless|no one|probably|likely|usually|you can (?!reach|contact|share)_|click"
    "|caused by|means (?!nothing)_|says that|^(?:yes|no $)"
)
_PADDING = Phrases(
    f"{_START}(?:i(?! ~ (?:you get|that))|if you|let me|feel free|you m(?:ay|ight)|(?:would|do) you"
    f"|is there|wh(?:ich|at)|(?:{_OWN}{{0,3}}{_SOURCE}|it|they) {_OWN}{{0,3}}(?:discuss|focus|cover"
    "|talk|deal|relate|concern|describe|examine|explain|is ~ about|only)e?s?)"
)


def is_refusal(answer: str) -> bool:
    """Only the opening counts, and "I can't give legal advice, but ..." goes on to an answer."""
    text = _opening(answer)
    declines = _REFUSAL.occur_in(words(text[:240]))
    rest = re.split(r"(?i)\b(?=(?:but|however)\b(?!,? I\b))", text, maxsplit=1)[1:]
    return declines and not any(map(_has_substance, _statements("".join(rest))))


def is_non_answer(answer: str) -> bool:
    """Whether it lacks an answer, fails or hands the question back, and nothing else remains."""
    if _EXCEPTION.match(text := _opening(answer)):
        return True
    statements = _statements(text)
    return not any(map(_has_substance, statements)) and any(map(_gives_up, statements))


def _opening(answer: str) -> str:
    text = plain(answer.rpartition("</think>")[2].lstrip()[:_OPENING])
    field = _JSON_ANSWER.search(text)
    return field[1] if field else _QUOTATION.sub("it", text)


def _statements(text: str) -> list[str]:
    text = _CONCESSION.sub(r"\1.", text).replace("Please ", "You may ")  # `words` drops "please"
    return [words(each) for each in _BREAK.split(text)]


def _remaining(statement: str) -> int:
    return len(_NO_SUBSTANCE.compiled.sub("", statement).replace(".", "").split())


def _gives_up(statement: str) -> bool:
    if _LACK.compiled.match(statement):  # A plain refusal is left to its own rule.
        return not _REFUSAL.occur_in(statement) or _EXCHANGE.occur_in(statement)
    is_trouble = _TROUBLE.occur_in(statement) and _EXCHANGE.occur_in(statement)
    # A plain order is an answer: "Ask your manager."
    refers_on = (found := _REFERS_ON.compiled.search(statement)) and found.start() > len(" .")
    hands_back = bool(refers_on) or _ASKS_AGAIN.occur_in(statement)
    spare = 5 if hands_back else 2 * _IS_EVENT.occur_in(statement)
    is_bare = _remaining(statement) <= spare and not _PARTICULARS.occur_in(statement)
    return is_bare and (is_trouble or hands_back)


def _has_substance(statement: str) -> bool:
    if any(each.occur_in(statement) for each in (_REFERS_ON, _ASKS_AGAIN, _REFUSAL)):
        return False
    is_full = _remaining(statement) > 2 or bool(re.search(r"\d| (?:but|though) \w", statement))
    is_aside = _PADDING.compiled.match(statement) or _gives_up(statement)
    return _VERDICT.occur_in(statement) or (is_full and not is_aside)
