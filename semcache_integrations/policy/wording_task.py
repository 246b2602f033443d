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
    "|email|ticket|utterance|feedback|submission|writing|wording|phrasing|word|note|transcript|bio"
    "|prose|copy|headline|letter|verse|verb|prompt|clause|excerpt(?!s)|(?<=each )line)s?"
)
_MESSAGE = (
    f"(?:(?:the|this|these|my|their|each|every|incoming|{WRITER}) (?:(?!error|to |sys)_ )?{TEXT}"
    f"|{WRITER} answer|the following $|what follows|(?:what\\w*|\\w+ything) (?:_ )?(?:i|they|you"
    "|people|(?:the|a) _) (?:writ|wrote|sa[yi]|speak|typ|sen[dt]|receiv|past)\\w*)"
)
QUALITY = (
    "(?:tone|mood|temper|sentiments?|emotion\\w*|feel\\w+|attitude|\\w*polite(?:ness)?|rude|angry"
    "|anger|upset|annoyed|frustrat\\w+|(?:un)?happy|sarcas\\w+|aggressive|hostil\\w+|slang"
    "|\\w*formal(?:ity)?|urgen\\w+|toxic\\w*|offensive|abusive|profan\\w+|swear\\w*|vibe|insult\\w*"
    "|shout\\w*|spam|comes? (?:across|off)|sounds?|seems?|typos?|mistakes?|got wrong"
    "|(?:mis)?spel\\w+|gramma\\w+|punctuation|capital(?:s|i[sz]\\w+| letters)|fluen\\w+|readab\\w+"
    "|(?:upper|lower|all) ?ca(?:se|ps)|register|language(?! is spoken)|dialect|native|length"
    "|(?:long|short)er than|greetings?|emojis?|(?:many|of|the|\\d+) (?:words|characters|letters"
    "|sentences)|(?:word|character) count|parts of speech|\\w*respectful|well (?:formed|written)"
    "|(?:their|written|my) english|reading (?:age|level)|bad words|courteous|being (?!asked|used)_)"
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
    "(?:correct|fix|edit|polish|improve|simplify|expand|repeat|echo|reverse|convert|sort|make|turn"
    "|label|tag|rate|grade|score|encode|decode|complete|continue|count|sum up|critique|triage)"
)
_HOW_TO_SAY = "how (?:(?:do|would|can|does|might) _|to) (?:say|spell|pronounce)"
_ANYWHERE = (
    f"{_ORDER}(?:{_WORK} (?:{_MESSAGE}|this $|these $|th\\w+ passage)|count (?:the|how|all|every"
    "|each|its|words|letters|characters))|proof ?read\\w*|tl[ .]*dr|sentiment of"
    "|(?<!with )(?<!in )(?:fix|correct|check|improve|clean)\\w* ~ (?:grammar|spelling|typos"
    "|punctuation)|(?<!our )(?:grammar|spell(?:ing)?) ?(?:check|correct)\\w*|(?:is|does|do|how|what"
    f"|which) ~ (?:{_MESSAGE}|this|the following) (?:_ ){{0,2}}(?:{QUALITY}|correct english)"
    f"|{QUALITY} (?:is|of|in|are ~ in) (?:{_MESSAGE}|this(?: $| in| written))|(?:summary"
    "|translation) of (?:this|the foll\\w+)|repeat (?:after me|back)|(?:übersetz|zusammenfass"
    "|korrigier|bewerte|corrig|tradu[ciz]|résume[rz]|перевед)\\w*|\\w*(?:翻译|总结|翻訳|要約)\\w*",
)
_IN_QUESTION = Phrases(
    *_ANYWHERE,
    f"{_ORDER}(?:{_EDIT}|(?<!by ){_WORK} $|check (?:this $|{_MESSAGE}))",
    f"{_HOW_TO_SAY}|the (?:word|phrase)|(?:mis)?spell(?:ed|t|ing)?|(?:grammatical|synonym|antonym"
    "|rhym|anagram|palindrom|pronou?nc)\\w*|(?:how many|number of) (?:letters|words|syllables"
    "|vowels|consonants|[b-hj-z]s?)|how many (?:characters|times) (?:_ ){0,8}(?:word|string|text"
    "|sentence|appears?|occurs?)|(?:in|to|into) (?:upper|lower|title) ?case|backwards $|(?:in|to"
    "|into) (?:french|spanish|german|italian|portuguese|dutch|russian|chinese|japanese|korean"
    "|arabic|hindi|latin|english) $",
)
_SOMEONES = f"(?:{_MESSAGE}|{WRITER}|they|them|their|i|my|this|people|someone|visitor|the question)"
_ANY = "(?:[\\w.]++ ){0,12}"
_SERVES = "answer|respond|reply|help|assist|advi[sc]e|recommend|(?:re)?solve|teach|search|explain"
# Any order works on its object, unless it serves the asker or shapes the reply.
_WORKS_ON = (
    f"(?!(?:{_SERVES}|address|acknowledge|understand|use|keep|act|sound|speak|talk|end|open|start"
    "|begin|sign|greet|call|include|mention|cite|quote|think|limit|follow|assume|skip|maintain"
    "|adopt|consider|base|read|ask|admit|offer|thank|play|handle|interpret|format|\\w\\w?|you|they"
    f"|the|our|when|given|with|for|from|this|and|then|will|must|{WRITER}) )_"
)
_JUDGE = (
    "(?:rat|scor|grad|judg|evaluat|determin|decid|estimat|gaug|describ|noti?c?|analy[sz]|assess|say"
    "|detect|identif|guess|flag|spot|mark|list|name|check|tell|report|warn|find|show|point"
    " out)(?:e?s?|ing|y)"
)
_IN_INSTRUCTIONS = Phrases(
    *_ANYWHERE,
    f"(?:{_ORDER}|help _ |that )(?:{_WORKS_ON} (?:(?:_ )?|~ (?:from|in|of|on"
    f"|for) )(?!their ){_MESSAGE}|explain ~ (?:in|of) {_MESSAGE}|(?:{_WORK}|{_EDIT}|take)s?"
    f" (?:_ )?(?:{TEXT}|queries|questions|answers|content))|{_MESSAGE} (?:_ )?(?:must|should"
    f"|to) (?:be \\w+(?:ed|en|de)|come back)|(?:that|who|which) {_EDIT}s|(?:of|on|keep) my {TEXT}"
    f"|help _ {_EDIT}|to (?:{_WORK}|{_JUDGE}) {_MESSAGE}|block ~ {QUALITY}|way (?:of|to) (?:say"
    "|phras|put)\\w*|make (?:this|it) (?:sound|more)|improve ~ english",
    f"{_ORDER}(?:(?:{_EDIT}|restate)(?: $| it| this $| into| to| ~ (?:keyword|entitie|triple"
    f"|fact)s)|(?:classify|categori[sz]e) (?:the|each|as)|(?:{_EDIT}|reformulate|break|_ ~ \\w+s"
    " of) the ~ question)|_ intent (?:from|of|as|is)|assign ~ priority",
    f"(?:{_ORDER}|that |who ){_JUDGE} (?:{_ANY}{_SOMEONES} {_ANY}{QUALITY}|{_ANY}{QUALITY}"
    f" ~ {_SOMEONES}|~ (?:whether|how _|of) the question)|^(?:how|is|are|does|do|what|which)"
    f" ~ (?:{_SOMEONES} ~ {QUALITY}|{QUALITY} ~ {_SOMEONES})",
    "(?:you are|act as|be my|^as) ~ (?:(?:translat|summari[sz]|classifi|simplifi|detect|check|tagg"
    "|grad|interpret|moderat|analy[sz]|(?:copy ?|sub)edit)[eo]r|(?:writing|grammar) (?:coach|tutor)"
    "|(?:sentiment|grammar|language|(?:transl|summari[sz]|moder)ation|rewriting|triage|intent)"
    " (?:_ )?(?:bot|tool|engine|model|router|service|assistant))",
    "(?:reply|respond|answer|say|output|return|write) (?:with |only )?(?:_ (?:if|when"
    f"|for) {_ANY}(?:{QUALITY}|otherwise|else|and _ (?:if|for))|_ \\. (?:otherwise|else)|(?!yes )_"
    f" or _ $|one of|the same (?!lang|tone)_|(?:an?|the) \\w+e[dr] (?:version|{TEXT}))",
)
_FORBIDDEN_OR_ABOUT_THE_REPLY = Phrases(
    "(?:do not|never|avoid|ignore|without|refrain|no need|decline|regardless of|even if|match"
    "|mirror|show empathy|how to(?! pitch)|keep (?:the|it|each)(?! meaning)|format the"
    "|(?<=\\. )(?:be(?! my| ~ my)|stay|treat|(?:if|when|should) (?:_ ){1,12}\\. (?:tell|remind"
    "|say so|say i))|(?:_ )?your(?! (?:only |sole )?(?:job|task|role|purpose|_ (?:must|should)"
    " (?:be|contain)) ))(?: _)*(?: \\. _ or(?: _)*)?|(?:_ ){0,12}(?:(?:reply|respond"
    "|answer)(?:ing)? in|accordingly|and respond with)(?: _)*"
)
# No list holds every way to set such a task. So instructions that never ask for an answer set one
# if they hand a text over or, giving no role, by any order that is not about the reply's form.
_ANSWERING = Phrases(
    f"(?<!student )(?<!not )(?<!without )(?:{_SERVES})(?:s|ing|ed)?(?! (?:with|only|yes|true|\\d+) "
    "| $)|(?:the|each|an?) (?:_ \\. )?(?:_ ){0,3}(?<!student )answer|questions|tools?|customer"
    " service|context|documents|queries|asks?|chat (?:history|with)|conversational|^(?:q|question"
    "|query) $|sql|knowledge|suggest|support (?:agent|assistant|bot)|(?:and|then|can not) (?:reply"
    "|answer|help)|(?:best|a) ~ (?:reply|response|solution)"
)
_ROLE = Phrases(
    "you (?:work|represent)|(?:you are|act as) (?!~ (?:editor|teacher|examiner|reviewer"
    "|judge) )(?!(?:an? |the |\\w+ful |friendly |ai )++(?:assistant|bot|model|\\.)(?! of| for) )_"
)
_HANDED = Phrases(f"{_MESSAGE}(?! you)|(?:the|their) _ into|^_ (?:them $|each by)|paste|send you")
_ANY_TASK = Phrases(
    f"{_ORDER}(?:{_JUDGE}|{_WORK}|{_EDIT}|return|output|pick|put|insert)|{_MESSAGE}|(?:^|so "
    f"|and ){_WORKS_ON} (?:the|this|it|my|me|them|each|every\\w*|all|any\\w*|an?|whether|if|how"
    "|what|for|out|up|down)|task|the language|^(?:is|are|does|do|did|has|[cw]ould|should|which|what"
    "|how|any|too|into) _|^_ or _ $|(?:reply|respond|answer) (?:only )?with (?:an?|how|one|the)"
)
_STYLE = Phrases(
    "json|markdown|blocks|html|bullet\\w*|table|steps?|short|brief(?! them)\\w*|concise\\w*|simple"
    "|sure|our _ $|sources?|(?:in|with) an? ~ (?:tone|voice|style|manner)|examples?|if you|users"
    "|^(?:use|end|sign|start|begin|refuse)|(?:tell|give) ~ (?:user|customer)s?(?! wh)"
)
_SETS_DATA = Phrases(
    f"{_ORDER}(?:classify|categori[sz]e|(?:{_ON_WORDS}|label|tag|triage|rate|score) {_MESSAGE})"
)
_QUOTES_DATA = Phrases(f"^(?:(?:can|[cw]ould|will) you )?{_ON_WORDS}|^(?:_ ){{0,6}}{_HOW_TO_SAY}")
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
    is_quoted = _QUOTES_DATA.compiled.match(words(plain(request.question[:200])))
    return request.is_data or bool(is_quoted) or _takes_data(request.instructions)


@lru_cache(maxsize=32)
def _sets_task(instructions: str) -> bool:
    # The words around the question in a template are read as part of it.
    before, slot, after = plain(instructions).partition(QUESTION_SLOT)
    around = before[-80:].rpartition("\n")[2] + "it" + after[:80].partition("\n")[0]
    if slot and _IN_QUESTION.occur_in(words(around)):
        return True
    if grades_documents(instructions):
        return False
    orders = _FORBIDDEN_OR_ABOUT_THE_REPLY.compiled.sub("", whole := words(f"{before}\n{after}"))
    if _IN_INSTRUCTIONS.occur_in(orders):
        return True
    if (answers := _ANSWERING.occur_in(whole)) or _ROLE.occur_in(whole):
        return not answers and _HANDED.occur_in(orders)
    clauses = (f" . {clause} . " for clause in orders.split(" . "))
    return any(_ANY_TASK.occur_in(each) and not _STYLE.occur_in(each) for each in clauses)


@lru_cache(maxsize=32)
def _takes_data(instructions: str) -> bool:
    whole = words(plain(instructions))
    return _SETS_DATA.occur_in(whole) and not _ANSWERING.occur_in(whole)
