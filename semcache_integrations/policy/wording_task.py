"""Tasks about the message itself: its words, tone, mistakes, label, language or length.

The verifier ignores all of these, so such a request must match exactly. This reads the question
and the instructions. `wording_answer` reads the answer, for a task that neither gave away.
"""

import re
from functools import lru_cache

from ..primitives.text import plain
from ..types import Reason, Request
from .phrasing import labels_of
from .question import read
from .wording import Phrases, words

WORDING_TASK = Reason("wording_task", "the task works on the very words that it is given")

WRITER = "(?:user|customer|student|learner|writer|author|sender|speaker|person|client|guest)s?"
TEXT = (
    "(?:text|input|message|sentence|paragraph|phrase|string|essay|draft|comment|review|tweet|post"
    "|email|ticket|utterance|feedback|submission|writing|wording|phrasing|word|note|transcript|bio"
    "|prose|copy|headline|letter|verse|verb|prompt|clause|excerpt(?!s)|(?<=each )line)s?"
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
_ORDER = "(?:^(?:you )?|(?:and|then|(?:is|you) to|will|must|should|always|only) )"
_ON_WORDS = "(?:translate|proof ?read|rephrase|paraphrase|spell|classify|categori[sz]e)"
_SETS_DATA = Phrases(
    f"{_ORDER}(?:classify|categori[sz]e|(?:{_ON_WORDS}|label|tag|triage|rate|score) ~ {TEXT})"
)
_ANSWERING = Phrases(
    "(?<!not )(?<!without )(?:answer|respond|reply|help|assist|advi[sc]e|recommend|(?:re)?solve"
    "|search|explain)(?:s|ing)?(?! (?:with|only|yes|true|\\d+) )|tools?|questions|queries"
    "|context|documents|knowledge|customer service|support (?:agent|assistant|bot)"
)
_QUOTES_DATA = Phrases(
    f"^(?:(?:can|[cw]ould|will) you )?{_ON_WORDS}",
    "^(?:_ ){0,6}how (?:(?:do|would|can|does|might) _|to) (?:say|spell|pronounce)",
)
_RELEVANCE = Phrases(
    "(?:relevance of|whether|if|is|are) (?:_ ){0,3}(?:doc(?:ument)?|context|passage|chunk)s?"
    " (?:_ ){0,2}to (?:_ ){0,2}(?:question|query)"
)
_OF_WORDS = Phrases(QUALITY, _ON_WORDS, "summari[sz]e|rewrite|extract")
_CREATIVE = re.compile(
    r"(?:^|(?<=[.:!] )|(?<=\n))(?:Write|Compose|Tell|Create|Generate|Invent) (?:\w++ ){1,4}"
    r"(?:poem|haiku|limerick|sonnet|song|story|joke|riddle|slogan|tagline)\b"
)


def asks_about_wording(question: str, instructions: str = "") -> bool:
    sets_task = bool(instructions and labels_of("instructions", instructions))
    return WORDING_TASK.name in read(question).labels or (
        sets_task and not grades_documents(instructions)
    )


def sets_creative_task(instructions: str) -> bool:
    """Whether the system prompt or the template asks for it, and the question is only a topic."""
    return bool(_CREATIVE.search(instructions[:2000]))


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
def _takes_data(instructions: str) -> bool:
    whole = words(plain(instructions))
    return _SETS_DATA.occur_in(whole) and not _ANSWERING.occur_in(whole)
