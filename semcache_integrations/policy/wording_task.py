"""Tasks about the message itself: its words, tone, mistakes, label, language or length.

The verifier ignores all of these, so such a request must match exactly. This reads the question
and the instructions. `wording_answer` reads the answer, for a task that neither gave away.
"""

from functools import lru_cache

from ..primitives.text import QUESTION_SLOT, plain
from ..types import Reason, Request
from .wording import Phrases, words

WORDING_TASK = Reason("wording_task", "the task works on the very words that it is given")

WRITER = "(?:user|customer|student|learner|writer|author|sender|speaker|person|client|guest)s?"
TEXT = (
    "(?:text|input|message|sentence|paragraph|phrase|string|essay|draft|comment|review|tweet|post"
    "|email|ticket|utterance|feedback|submission|writing|wording|phrasing)s?"
)
_MESSAGE = (
    f"(?:(?:the|this|these|my|their|each|every|incoming|{WRITER}) (?:(?!error )_ )?{TEXT}"
    f"|{WRITER} (?:words|answer)|the following $|what follows|(?:what|whatever|everything|anything)"
    " (?:_ )?(?:i|they|you|people|(?:the|a) _) (?:writ|wrote|say|said|speak|typ|sen[dt]"
    "|receiv)\\w*)"
)
QUALITY = (
    "(?:tone|mood|temper|sentiments?|emotion\\w*|feel(?:s|ings?)|attitude|(?:im)?polite(?:ness)?"
    "|rude|angry|anger|upset|annoyed|frustrat\\w+|(?:un)?happy|sarcas\\w+|aggressive|hostil\\w+"
    "|slang|(?:in)?formal(?:ity)?|urgen(?:t|cy)|toxic\\w*|offensive|abusive|profan\\w+|swear\\w*"
    "|vibe|insult\\w*|shout\\w*|spam|comes? (?:across|off)|sounds?|seems?|typos?|mistakes?"
    "|got wrong|(?:mis)?spel\\w+|gramma\\w+|punctuation|capital(?:s|i[sz]\\w+| letters)|fluen\\w+"
    "|readab\\w+|(?:upper|lower|all) ?ca(?:se|ps)|register|language(?! is spoken)|dialect|native"
    "|length|(?:long|short)er than|greetings?|emojis?|(?:many|of|the|\\d+) (?:words|characters"
    "|letters)|(?:word|character) count|parts of speech|(?:dis)?respectful|well (?:formed|written)"
    "|(?:their|written|my) english|reading (?:age|level)|bad words|many sentences|courteous|being"
    " (?!asked|used)\\w+)"
)
# These verbs set the task when they are an order. In "how do I extract a zip" they are the topic.
_ORDER = (
    "(?:^(?:you )?|(?:(?:can|could|would|will) you|and|then|(?:is|you|want|need) to|will|must"
    "|should|always|only|briefly|first|by) )"
)
_ON_WORDS = "(?:translate|proof ?read|rephrase|paraphrase|spell|classify|categori[sz]e)"
_EDIT = (
    f"(?:{_ON_WORDS}|summari[sz]e|rewrite|reword|shorten|condense|transcribe|capitali[sz]e"
    "|punctuate|anonymi[sz]e|redact|extract)"
)
_WORK = (
    "(?:correct|fix|edit|polish|improve|simplify|expand|repeat|echo|reverse|convert|sort|make"
    "|turn|label|tag|rate|grade|score|encode|decode|complete|continue|count|sum up|critique|triage)"
)
_JUDGE = (
    "(?:(?:rat|scor|grad|judg|evaluat|determin|decid|estimat|gaug|measur|describ|notic|analy[sz])"
    "(?:e|es|ing)|(?:assess|detect|identify|guess|flag|spot|mark|highlight|list|find|name|check"
    "|tell|report|count|comment|warn|show|label)(?:s|ing)?|(?:point|work)s? out|look for|note"
    " (?:how|if|whether)|let me know|(?:say|state|indicate) (?:if|whether|how|what|which)"
    "|(?:output|return|give|_ with) the)"
)
_HOW_TO_SAY = "how (?:(?:do|would|can|does|might) _|to) (?:say|spell|pronounce)"
_ANYWHERE = (
    f"{_ORDER}{_WORK} (?:{_MESSAGE}|this $|these $|(?:the|this|these) (?:passage|word)s?)",
    f"{_ORDER}count (?:the|how|all|every|each|its|words|letters|characters)",
    "proof ?read\\w*|tl (?:\\. )?dr|tldr|sentiment of|(?:summary|translation) of (?:this"
    "|the foll\\w+)",
    "(?<!with )(?<!in )(?:fix|correct|check|improve|clean)\\w* (?:_ ){0,3}(?:grammar|spelling|typos"
    "|punctuation)|(?<!our )(?:grammar|spell(?:ing)?) ?(?:check|correct)\\w*|repeat (?:after me"
    "|back)",
    f"(?:is|does|do|how|what|which) ~ (?:{_MESSAGE}|this|the following) (?:_ ){{0,2}}"
    f"(?:{QUALITY}|correct english)",
    f"{QUALITY} (?:is|of|in|are in|are there in) (?:{_MESSAGE}|this(?: $| in| written))",
    "(?:übersetz|zusammenfass|korrigier|bewerte|corrig|tradu[ciz]|résume[rz]|перевед)\\w*"
    "|\\w*(?:翻译|总结|翻訳|要約)\\w*",
)
_IN_QUESTION = Phrases(
    *_ANYWHERE,
    f"{_ORDER}(?:{_EDIT}|(?<!by ){_WORK} $|check (?:this $|{_MESSAGE}))",
    f"{_HOW_TO_SAY}|the (?:word|phrase)",
    "(?:mis)?spell(?:ed|t|ing)?|(?:grammatical|synonym|antonym|rhym|anagram|palindrom"
    "|pronou?nc)\\w*",
    "(?:how many|number of) (?:letters|words|syllables|vowels|consonants|[b-hj-z]s?)",
    "how many (?:characters|times) (?:_ ){0,8}(?:word|string|text|sentence|appears?|occurs?)",
    "(?:in|to|into) (?:upper|lower|title) ?case|backwards $",
    "(?:in|to|into) (?:french|spanish|german|italian|portuguese|dutch|russian|chinese|japanese"
    "|korean|arabic|hindi|latin|english) $",
)
_REPLY = "(?:reply|respond|answer|say|output|return|print|write) (?:with |only )?_"
_SOMEONES = f"(?:{_MESSAGE}|{WRITER}|they|them|their|i|my|this|people|someone|visitor|the question)"
_ANY = "(?:[\\w.]++ ){0,12}"
_IN_INSTRUCTIONS = Phrases(
    *_ANYWHERE,
    f"{_ORDER}{_EDIT}(?: $| (?:{_MESSAGE}|it|this $|into|to|the (?:_ ){{0,2}}question"
    f"|~ (?:keyword|entitie|triple|fact)s|{_ANY}(?:from|in) {_MESSAGE}))|improve (?:their|my) ~"
    " (?:english|writing)",
    f"{_ORDER}(?:classify|categori[sz]e)|(?:that|who|which) {_EDIT}s|(?:the|their|{WRITER}) intent"
    " (?:behind|of|as|is)|(?:route|assign) (?:the|each|every) ~ (?:to one of|priority|category)",
    "(?:you are|act as|^as) ~ (?:translator|summari[sz]er|classifier|copy ?editor|moderator"
    f"|(?:writing|grammar) (?:coach|tutor))|an? {QUALITY} (?:detector|checker|analy[sz]er|filter)"
    "|(?:translation|summari[sz]ation|triage|intent|moderation) (?:engine|tool|assistant|service"
    "|bot|system|router)",
    f"(?:{_ORDER}|that |who ){_JUDGE} (?:{_ANY}{_SOMEONES} {_ANY}{QUALITY}"
    f"|{_ANY}(?:{QUALITY} ~ |errors in ){_SOMEONES})",
    f"{_REPLY} (?:if|when|for) {_ANY}{QUALITY}|{QUALITY} {_ANY}{_REPLY} \\. (?:else|otherwise)",
    f"^(?:how|is|are|does|do|what|which) (?:~ {_SOMEONES} ~ {QUALITY}|~ {QUALITY} ~ {_SOMEONES})",
)
_FORBIDDEN_OR_ABOUT_THE_REPLY = Phrases(
    "(?:do not|never|avoid|ignore|without|regardless of|even if|match|mirror|adapt|adjust"
    "|show empathy|(?:_ )?your(?! (?:only )?(?:job|task|role|goal|purpose) )|(?<=\\. )(?:be"
    "|keep|stay|treat))(?: _)*",
    "(?:_ ){0,12}(?:reply|respond|answer)(?:ing)? (?:in|accordingly)(?: _)*",
)

# No list holds every way to set such a task. So instructions that never ask for an answer are
# taken to set one, unless they only give a role, a style or facts.
_ANSWERING = Phrases(
    "(?<!student )(?<!not )answer(?:s|ing|ed)?(?! (?:with|only|yes|true|\\d+) | $)|(?:the|each"
    "|an?) (?:_ \\. )?(?:_ ){0,3}(?<!student )answer|questions",
    "(?:help|assist)(?:s|ing)?|support (?:agent|assistant|bot)|(?:respond|reply) to|explain|tools?",
    "customer service|advi[cs]e|recommend|context|documents|queries|asks?|chat (?:history|with)"
    "|conversational",
    "^(?:q|question|query) $|solve|search|sql|knowledge|suggest|(?:helpful|best|a) (?:_ )?(?:reply"
    "|response)",
)
_ROLE = Phrases(
    "you work (?:for|at)|(?:you are|act as) (?!(?:_ ){0,3}(?:editor|\\w*teacher|examiner|grader"
    "|reviewer|judge) )(?!(?:an? |the |helpful |useful |friendly |ai )++(?:assistant|bot|model"
    "|\\.)(?! of| for) )_"
)
_IN_A_ROLE = Phrases(
    f"{_ORDER}(?!given |if |when |for |format )_ (?:_ ){{0,3}}{_MESSAGE}|{_ORDER}(?:block"
    f"|improve|reward) ~ {QUALITY}"
)
_ANY_TASK = Phrases(
    f"{_MESSAGE}|{_ORDER}(?:{_JUDGE}|{_WORK}|{_EDIT}|return|output|pick|choose|send|remove)",
    f"{_ORDER}(?!(?:in|on|for|of|at|to|as|if|when|given|with|is|from|where|whatever) )_"
    " (?:the|this|it|my|me|each|every|everything|whether|if|how|what)",
    f"^(?:is|are|does|do|did|was|would|should|which|what|how) _|{_REPLY} (?:if|when|for)",
    "(?:job|task) is|one of|positive|depending on|_ if (?:it|they)|(?:for|of) the (?:language"
    "|tone)",
    "(?:reply|respond|answer) (?:only )?with (?:an?|how|one)|for (?:_ )?(?:spelling|grammar)",
)
_STYLE = Phrases(
    "json|markdown|blocks|html|bullet\\w*|table|steps?|short|brief(?:ly)?|concise(?:ly)?|simple"
    "|sources?",
    "(?:in|with) an? ~ (?:tone|voice|style|manner)|^(?:assume|skip|focus|stick|maintain|adopt)",
    "^(?:always |only )?(?:use|format|speak|talk|end|finish|start|begin|sign|greet|address|call"
    "|include|mention|cite|think|refuse|decline|limit|follow|provide|thank|make sure|ensure"
    "|remember|the user is)",
)
_SETS_DATA = Phrases(
    f"{_ORDER}(?:classify|categori[sz]e|(?:{_ON_WORDS}|label|tag|triage|rate|score) {_MESSAGE})"
)
_QUOTES_DATA = Phrases(
    f"^(?:(?:can|could|would|will) you )?{_ON_WORDS}|^(?:_ ){{0,6}}{_HOW_TO_SAY}"
)
_RELEVANCE = Phrases(
    "(?:relevance of|whether|if|is|are) (?:_ ){0,3}(?:doc(?:ument)?|context|passage|chunk)s?"
    " (?:_ ){0,2}to (?:_ ){0,2}(?:question|query)"
)
_OF_WORDS = Phrases(QUALITY, _EDIT)


def asks_about_wording(question: str, instructions: str) -> bool:
    return _IN_QUESTION.occur_in(words(plain(question))) or _sets_task(instructions)


def sets_standing_task(earlier_turn: str) -> bool:
    """Whether the user has set such a task for the rest of a chat: "Translate all that I say"."""
    said = words(plain(earlier_turn))
    return _IN_INSTRUCTIONS.occur_in(said) or _IN_QUESTION.occur_in(said)


@lru_cache(maxsize=32)
def grades_documents(instructions: str) -> bool:
    """Whether it only asks if documents bear on the question, which no rewording changes."""
    whole = words(plain(instructions))
    return _RELEVANCE.occur_in(whole) and not _OF_WORDS.occur_in(whole)


def is_only_data(request: Request) -> bool:
    """Whether the message is there to be labelled or translated, and not to be acted on."""
    opening = words(plain(request.question[:200]))
    return (
        request.is_data
        or bool(_QUOTES_DATA.compiled.match(opening))
        or _takes_data(request.instructions)
    )


@lru_cache(maxsize=32)
def _sets_task(instructions: str) -> bool:
    # The words around the question in a template are read as part of it.
    before, slot, after = plain(instructions).partition(QUESTION_SLOT)
    around = before[-80:].rpartition("\n")[2] + "it" + after[:80].partition("\n")[0]
    if slot and _IN_QUESTION.occur_in(words(around)):
        return True
    orders = _FORBIDDEN_OR_ABOUT_THE_REPLY.compiled.sub("", whole := words(f"{before}\n{after}"))
    if _IN_INSTRUCTIONS.occur_in(orders):
        return True
    if _ANSWERING.occur_in(whole):
        return False
    if _ROLE.occur_in(whole):
        return _IN_A_ROLE.occur_in(orders)
    clauses = (f" . {clause} . " for clause in orders.split(" . "))
    return any(_ANY_TASK.occur_in(each) and not _STYLE.occur_in(each) for each in clauses)


@lru_cache(maxsize=32)
def _takes_data(instructions: str) -> bool:
    whole = words(plain(instructions))
    return _SETS_DATA.occur_in(whole) and not _ANSWERING.occur_in(whole)
