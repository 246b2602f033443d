"""Questions that must be matched by their exact text, as far as the text itself shows it."""

import re
from functools import lru_cache

from ..types import Reason
from .models import TOO_LONG, UNKNOWN_CHARACTERS

LONGEST = 2000
"""Characters. No guard or model sees more, which bounds their time."""

CODE = Reason("code", "the question holds code or structured data")
WORDING_TASK = Reason("wording_task", "the task works on the very words that it is given")


def _any_of(*patterns: str, flags: int = re.I) -> re.Pattern[str]:
    return re.compile("|".join(patterns), flags)


_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\ud800-\udfff\ufffd]")
_CODE = _any_of(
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
    flags=re.M,
)

# These verbs set the task when they are an order. In "how do I extract a zip" they are the topic.
_ORDER = (
    r"(?:^|[.!?:,;\n*}-] ?|\b(?:please|you|and|then|(?:is|you|want|need) to|will|must|should"
    r"|always|only|just|briefly) )"
)
_EDIT = (
    r"(?:translate|summari[sz]e|rewrite|reword|rephrase|paraphrase|shorten|condense|transcribe"
    r"|capitali[sz]e|punctuate|anonymi[sz]e|redact|classify|categori[sz]e|extract)"
)
_WORK = (
    r"(?:correct|fix|edit|polish|improve|simplify|expand|repeat|echo|reverse|format|convert|sort"
    r"|make|turn|check|label|rate|grade|score|encode|decode|complete|continue|count|sum up)"
)
_GIVEN_TEXT = (
    r"(?:(?:the|this|these|my|each|every|any|all|given|following|user|user's) ){1,3}"
    r"(?:text|input|message|sentence|passage|paragraph|phrase|word|string|essay|draft)s?\b"
)
_ANYWHERE = (
    rf"{_ORDER}{_WORK} (?:{_GIVEN_TEXT}|(?:this|these|the following):)",
    rf"{_ORDER}count (?:the|how|all|every|each|its|words|letters|characters)\b",
    r"\b(?:proof-?read|tl;?dr|sentiment of|(?:summary|translation) of (?:this|the following))",
    r"\b(?:fix|correct|check|improve)\w* (?:\w+ ){0,3}(?:grammar|spelling|punctuation|typos)",
    r"\b(?:grammar|spell(?:ing)?) ?(?:check|correct)|\brepeat (?:after me|back)\b",
    r"\bis (?:this|it|the following)(?: \w+)? (?:grammatical|correct english|spel)",
    r"\b(?:übersetz|zusammenfass|korrigier|tradu[ciz]|résume[rz]|перевед)|翻译|总结|翻訳|要約",
)
_TASK_IN_QUESTION = _any_of(
    *_ANYWHERE,
    rf"{_ORDER}(?:{_EDIT}\b|{_WORK}:)",
    r"\b(?:(?:mis)?spell(?:ed|t|ing)?\b|grammatical|synonym|antonym|rhym|anagram|palindrom|pronou?nc)",
    r"\bhow (?:(?:do|would|can) (?:i|you)|to) say\b|\bthe (?:word|phrase)\b",
    r"\b(?:how many|number of) (?:letters|words|syllables|vowels|consonants|[^\Wia]'?s)\b",
    r"\bhow many (?:characters|times) .{0,40}\b(?:word|string|text|sentence|appear|occur)",
    r"\b(?:in|to|into) (?:upper|lower|title) ?case|\bbackwards\W*$",
    r"\b(?:in|to|into) (?:french|spanish|german|italian|portuguese|dutch|russian|chinese|japanese"
    r"|korean|arabic|hindi|latin|english)\s?[:?.]?$",
)
_TASK_IN_INSTRUCTIONS = _any_of(
    *_ANYWHERE,
    # An order about the reply or the sources leaves the question a question.
    rf"{_ORDER}{_EDIT}\b(?!\W{{0,3}} (?:\w+ ){{0,3}}?(?:answer|repl(?:y|ies)|response|context"
    r"|source|finding|result|polic(?:y|ies)|step)s?\b)",
    rf"\b(?:that|who|which) {_EDIT}s\b",
    r"\b(?:translator|summari[sz]er|classifier|copy ?editor)\b",
    r"\b(?:translation|summari[sz]ation) (?:assistant|engine|service|bot|tool|system|model)",
)


def literal(question: str, instructions: str) -> Reason | None:
    if len(question) > LONGEST:
        return TOO_LONG
    if _UNPRINTABLE.search(question):
        return UNKNOWN_CHARACTERS
    if _CODE.search(question):
        return CODE
    if _TASK_IN_QUESTION.search(question.strip()) or (instructions and _sets_task(instructions)):
        return WORDING_TASK
    return None


@lru_cache(maxsize=32)
def _sets_task(instructions: str) -> bool:
    # The words around the question in a template are read as part of it.
    before, slot, after = instructions.partition("{question}")
    around = before[-80:].rpartition("\n")[2] + "it" + after[:80].partition("\n")[0]
    if slot and _TASK_IN_QUESTION.search(around.strip()):
        return True
    return bool(_TASK_IN_INSTRUCTIONS.search(" ".join(instructions.replace("\n", ". ").split())))
