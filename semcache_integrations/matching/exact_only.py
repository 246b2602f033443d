"""Questions that must be matched by their exact text, as far as the text itself shows it."""

import re
from functools import lru_cache

from ..reason import Reason
from . import spelling
from .models import TOO_LONG, UNKNOWN_CHARACTERS

LONGEST = 2000
"""Characters. No guard or model sees more, which bounds their time."""

CODE = Reason("code", "the question holds code or structured data")
WORDING_TASK = Reason("wording_task", "the task works on the very words that it is given")

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\ud800-\udfff\ufffd]")
_CODE = re.compile(
    r"""``` | \{\s*["'\w$-]+["']?\s*[:=,] | [{;]\s*$(?:\n|(?<=[{)];)) | ^\s*[{\[] | \[\s*(?:["'{\[]|-?[\d.]+\s*,)
      | \n(?:\t|[ ]{2})[ \t]*[^\s*•-]                       # indentation
      | \w\([^()\n]*[\w"'](?<!\(s)\) | \w\[[^\]\n]+\]         # a call or an index
      | \w[ ]?(?:[-+*/:]?=|==|=>)[ ]?["'\w\[{(]               # an assignment or comparison
      | </\w+> | <\w+[ ][\w-]+= | \$[({] | [ ](?:\|\|?|&&)[ ][a-z]+[ ]-
      | ^[ ]*[\w-]+:[ ].*\n[ ]*[\w-]+:[ ]                     # YAML
      | ^.*[,\t|].*[,\t|].*\n.*[^\s][,\t|]\S.*[,\t|]          # rows of a table
      | ^[ ]*(?:def|class|import|from)[ ][\w.]+(?:[(:]|[ ]import[ ]|$)
      | \bSELECT[ ].*\bFROM\b | (?i:\bselect[ ](?:\*|\w+,).*\bfrom\b)
      | \b(?:INSERT[ ]INTO|DELETE[ ]FROM|UPDATE[ ]\w+[ ]SET)\b""".replace(
        r"| ^.*[,\t|].*[,\t|].*\n.*[^\s][,\t|]\S.*[,\t|]", r"| \w[,\t|][\w.-]+\r?\n[\w.-]+[,\t|]\w"
    ),
    re.X | re.M,
)

_TEXT = r"(?:text|input|message|sentence|passage|paragraph|phrase|word|string|email|review|essay)s?"
# As an order, these set the task. In "how do I count rows" they are only the topic.
_ORDER = (
    r"(?:^|[.!?:,;\n*-] ?|\b(?:please|you|and|then|(?:is|you|want|need) to|will|must|should"
    r"|always|only|just|briefly) )"
)
_EDITS = (
    r"translate|summari[sz]e|rewrite|reword|rephrase|paraphrase|shorten|condense|transcribe"
    r"|capitali[sz]e|punctuate|anonymi[sz]e|redact|classify|categori[sz]e|extract|count"
)
_EDITS_OF_TEXT = (
    r"(?:correct|fix|edit|polish|improve|simplify|expand|repeat|echo|reverse|format|convert|sort"
    r"|make|turn|check|label|rate|grade|score|encode|decode|complete|continue|summary of)s? "
    rf"(?:(?:the|this|these|my|each|every|any|all|given|following|user|user's) ){{1,3}}{_TEXT}\b"
)
_ABOUT_WORDS = (
    r"proof-?read|tl;?dr|grammar|grammatical|sentiment of|übersetz|zusammenfass|korrigier"
    r"|tradu[ciz]|résume[rz]|перевед"
)
_TASK_IN_QUESTION = re.compile(
    rf"{_ORDER}(?:(?:{_EDITS})\b|{_EDITS_OF_TEXT}|(?:correct|fix|edit|polish|improve|simplify"
    rf"|repeat|reverse|sort)(?: this| these| the following)?:)|\b(?:{_ABOUT_WORDS}|spell(?:ed|t|ing)?\b"
    r"|misspel|synonym|antonym|rhym|anagram|palindrom|pronounc|pronunciation|translation of"
    r"|summary of (?:this|the following)|(?:how (?:do|would|can) (?:i|you)|how to) say\b"
    r"|(?:how many|number of) (?:\w+ )?(?:letters|words|syllables|vowels|consonants|\w'?s)\b"
    r"|how many (?:characters|times) .{0,40}\b(?:word|string|text|sentence|appear|occur)"
    r"|the (?:word|phrase|sentence)\b|(?:in|to|into) (?:upper|lower|title) ?case|backwards\b"
    r"|(?:in|into) (?:french|spanish|german|italian|portuguese|dutch|russian|chinese|japanese"
    r"|korean|arabic|hindi|latin|english)\W*$)|翻译|总结|翻訳|要約",
    re.I,
)
_TASK_IN_INSTRUCTIONS = re.compile(
    # An order about the reply or the sources leaves the question a question.
    rf"{_ORDER}(?:(?:{_EDITS})\b(?! (?:\w+ ){{0,3}}?(?:answer|repl(?:y|ies)|response|context"
    rf"|document|source|finding|result|polic(?:y|ies)|step)s?\b)|{_EDITS_OF_TEXT})"
    rf"|\b(?:that|who|which) (?:{_EDITS})s\b"
    r"|\b(?:translator|summari[sz]er|classifier|copy ?editor|spell ?check|translation (?:\w+ )?"
    rf"(?:assistant|engine|service|bot|tool)|summary of (?:this|the following)|{_ABOUT_WORDS})"
    r"|翻译|总结|翻訳|要約".replace(
        "grammar|grammatical",
        r"(?:fix|correct|check)\w* (?:\w+ ){0,3}(?:grammar|spelling)|grammar (?:check|correct)",
    ),
    re.I,
)

_ENGLISH = re.compile(
    r"\b(?:the|how|what|which|why|when|where|who|does|can|could|should|would|you|your|my|with"
    r"|this|that|and|there|about|from|have)\b",
    re.I,
)


def literal(question: str, instructions: str) -> Reason | None:
    if len(question) > LONGEST:
        return TOO_LONG
    if _UNPRINTABLE.search(question):
        return UNKNOWN_CHARACTERS
    if _CODE.search(question):
        return CODE
    if _TASK_IN_QUESTION.search(question) or (instructions and _sets_task(instructions)):
        return WORDING_TASK
    return None


@lru_cache(maxsize=32)
def _sets_task(instructions: str) -> bool:
    return bool(_TASK_IN_INSTRUCTIONS.search(instructions.strip()))


def is_english(question: str) -> bool:
    """Names and jargon are in no dictionary, so an English word of grammar lowers the bar."""
    words = re.findall(r"[^\W\d_]+", question)
    if any(ord(letter) > 0x52F or 0x400 <= ord(letter) for word in words for letter in word):
        return False
    # A capital inside a sentence marks a name, which belongs to no language.
    plain = [word.lower() for at, word in enumerate(words) if at == 0 or word.islower()]
    known = sum(1 for word in plain if spelling.lemma(word) or spelling.is_proper(word))
    return known >= len(plain) * (0.4 if _ENGLISH.search(question) else 0.75)
