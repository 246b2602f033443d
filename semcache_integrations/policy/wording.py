"""A question reduced to plain words, and the phrases that rules look for in it."""

import re
from functools import cached_property
from typing import NamedTuple

from ..primitives.text import QUESTION_SLOT, spelled_out
from .stored_text import unescaped

_TOKEN = re.compile(r"\d++(?:[.,:/]\d++)+|\w++(?:'\w++|\(\))?|[$€£¥]|[.?!;:,\n。—]")
_SENTENCE = re.compile(r"[^.?!\n。]++[.?!。]?")
_ASKS = re.compile(r"\?$|\b(?:my|me|I|please)\b", re.IGNORECASE)
_CODE_BLOCK = re.compile(r"```[^`]*+```|`[^`\n]*+`")
_SHORTHAND = {"^": r"\. ", " $": r"(?= \.)", "~ ": "(?:_ ){0,4}", "_": r"\w++"}
_LONG = 500
"""Characters past which a prompt is taken to hold pasted material."""
_EDGE = 4000
"""No more than this is read from either end."""

_READ_AS = {
    **dict.fromkeys(".?!;:,\n。—", "."),
    **dict.fromkeys(["please", "pls", "plz", "kindly", "just", "exactly", "really", "also"], ""),
    "u": "you",
    "todays": "today",
    "tomorrows": "tomorrow",
    "$": "dollars",
    "€": "euros",
    "£": "gbp",
    "¥": "yen",
}


class Phrases:
    """Patterns of whole words, in the form that `words` gives.

    `^` and `$` are the edges of a clause, `_` is any word and `~` is up to four. No gap is
    unbounded, so a search takes linear time.
    """

    def __init__(self, *alternatives: str) -> None:
        pattern = "|".join(alternatives)
        for short, full in _SHORTHAND.items():
            pattern = pattern.replace(short, full)
        self.pattern = f" (?:{pattern})(?= )"

    def occur_in(self, text: str) -> bool:
        return self.compiled.search(text) is not None

    # Compiling them all would add a tenth of a second to every import.
    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern)


def words(text: str) -> str:
    """Lower case, without contractions, with a space around each word and "." around clauses."""
    spelled = [
        _READ_AS.get(token, token if token.isalpha() else _bare(token))
        for token in _TOKEN.findall(spelled_out(text.lower()).lower())
    ]
    return f" . {' '.join(filter(None, spelled))} . "


def _bare(token: str) -> str:
    # Joined up, 1,000 is one word and today() is not "today".
    return re.sub(r"\W", "0" if token[-1] == ")" else "", token.removesuffix("'s"))


_NEXT_CLAUSE = re.compile(
    r" (?:and|but|so|then)(?= (?:what|when|where|how|who|why|is|are|do|did|has|can|could|will"
    r"|tell|show|send|book|cancel|email|then) )"
)
_FRONTED = re.compile(r"(?<=\. )(yesterday|today|last \w++) \.(?= i )")
_HOW_TO = Phrases(
    "how (?:do|can|could|should|would|might|may|does)"
    " (?:i|we|you(?! (?:_ )?(?:call|address|refer to) me )|one|someone)",
    "how (?:to|i can|i could|i should|i would)",
    "where (?:do|can|could|should|would) (?:i|we|one)|where (?:to|i can)",
    "(?:ways?|steps?|instructions?|tips?|guide|process|procedure|advice) (?:to|for|on|of)",
    "what (?:should|can|could|must) i|what (?:to|do i) do|what do i (?:need|have) to do to",
    "what (?:if|happens|will happen|would happen)|is it (?:possible|ok|okay|normal) (?:to|if|for)",
    "define(?! my )|what is (?:meant by|the (?:meaning|definition|difference))",
    "what (?:does|do|is) (?:_ ){1,6}mean",
)
PROGRAMMING = Phrases(
    "(?:in|using|with|from) (?:an? )?(?:python|javascript|typescript|java|sql|postgres|mysql|excel"
    "|bash|php|ruby|rust|golang|pandas|git|curl|linux|django|react|node|axios|docker"
    "|kubernetes|code|flask|rails|spring|laravel|kotlin|powershell|terraform|asyncio)"
)
"""Marks a search for a recipe, which can read like a command or a live question."""
_REST_OF_CLAUSE = re.compile(_HOW_TO.pattern + r"(?: \w++)*")

_ASKING = Phrases(
    "^(?:(?:and|but|so|ok|okay|hey|hi|now) )?(?:when(?! (?:i|the|we) )|who|why|is|are|am|was|were"
    "|do|does|did|has|have|can|could|will|would|should|may|any|list|get|read|look|pull|display|see"
    "|say|add|put|count|place|order|remove|let|help|provide|go)(?! (?:not )?been )(?! (?:it|my _)"
    " (?:up|in) )",
    "what|which|how|where|(?:when|is) $|(?:will|did|can|could|have|has) (?:i|you|it|there)|know"
    "|wonder\\w*|curious|tell|(?:show|give|remind|inform) me|check(?! (?:in|out|deposit) )|confirm"
    "|verify|make sure|track|locate|(?<!not )(?<!and )(?<!but )(?:find|remember|need|want)|lookup"
    "|look up|would (?:like|love)|must|gotta|status",
    "interested|looking for|trying to|unsure|not sure|appreciate|info\\w*|like to|to (?:see|hear)",
    "(?:forg[eo]t\\w*|not (?:remember|recall|heard)) (?:when|if|whether|my)",
)
_TELLING = Phrases(
    "^(?:(?!i )_ ){1,3}(?:is|are|was|were|has|have|not|keeps|says)|^i (?:_ ){1,8}(?:and|but) (?:it"
    "|the|you|my)",
    "^(?:my|the|an?|your|some\\w+|\\w+body) (?:_ ){0,8}(?:is|are|was|were|has|have|had|will|not"
    "|came|got|went|took|\\w{3,12}ed _|\\w+s _ _)|^(?:there|it|we|you|he|she|they|never|got"
    "|\\w{3,12}ed) _",
    "^i (?:_ )?(?:am|was|got|not|have|had|paid|sent|left|owe|see|keep|bought|made"
    "|\\w{3,12}(?<!e)ed)",
)
_POINTS_BACK = Phrases(
    "^(?:what|when|where|how (?:much|many))(?: (?:_ )?(?:is|are|was|will|does) (?:it|that|they)| $)"
)
_OCCASION = Phrases("^(?!(?:for|in|on|at|as|by|about|regarding|this|next|last|\\d+) )_ _ _|^i _")


class Wording(NamedTuple):
    text: str
    whole: str
    """As `words` gives it, within its template's sentence and without pasted material."""
    direct: str
    """Without the parts that ask how a thing is done, or what it means."""
    asking: str
    """Also without the clauses that only tell: a complaint, or the story before a question."""

    @property
    def asks_how(self) -> bool:
        return len(self.direct) != len(self.whole)


def read(question: str, instructions: str = "") -> Wording:
    typed = unescaped(question)
    text = _CODE_BLOCK.sub(" code ", _in_template(typed, instructions))
    if len(text) > _LONG:
        # Most of a long prompt is pasted material, whose "today" is not the asker's.
        sentences = [each for each in _SENTENCE.findall(text) if not each.isspace()]
        middle = filter(_ASKS.search, sentences[1:-1])
        text = "\n".join([*sentences[:1], *middle, *sentences[-1:]])
    if len(text) > 2 * _EDGE:
        text = f"{text[:_EDGE]}\n{text[-_EDGE:]}"
    whole = _NEXT_CLAUSE.sub(" .", _FRONTED.sub(r"\1", words(text)))
    direct = _REST_OF_CLAUSE.sub("", whole)
    clauses = [f" . {each.strip()} . " for each in direct.split(".") if each.strip()]
    # "Long flight tomorrow" has no verb, and is still only the occasion for what follows.
    full = [each for each in clauses if len(each.split()) > 5]
    follows = direct != whole or len(full) > 1 or any(map(_ASKING.occur_in, full))
    tells = _OCCASION if follows else _TELLING
    asking = " . " + "".join(c[3:] for c in clauses if _ASKING.occur_in(c) or not tells.occur_in(c))
    return Wording(typed, whole, direct, direct if _POINTS_BACK.occur_in(asking) else asking)


def _in_template(question: str, instructions: str) -> str:
    """The template's sentence around the question: "Paris" may stand for the weather in Paris."""
    before, slot, after = instructions.partition(QUESTION_SLOT)
    if not slot:
        return question
    opening = re.split(r"[.?!\n]", before[-_LONG:])[-1]
    closing = re.split(r"[.?!\n]|^ [A-Z]", after[:_LONG])[0]
    # "Answer from the latest documents: ..." introduces a question, and is no part of it.
    if question.rstrip().endswith("?") or (opening.rstrip().endswith(":") and " " in question):
        return question
    return opening + question + closing
