"""Requests for something new, where the same answer twice is a fault."""

import re

from .wording import PROGRAMMING, Phrases, Wording

_WORK = (
    "(?:poem|haiku|limerick|sonnet|verse|rhyme|song|lyric|rap|stor(?:y|ie)|tale|fable|novel"
    "|screenplay|joke|pun|riddle|slogan|tagline|jingle|essay|speech|blog post|tweet|caption"
    "|monologue|dialogue|fan fiction|poetry|pickup line|love letter|ode|short film|writing prompt"
    "|icebreaker|toast for"
    "|(?:character|band|brand|baby) name"
    "|(?:creative|funny|catchy|original|birthday|wedding|greeting|motivational|inspirational) _)s?"
)
_CREATIVE = Phrases(
    "(?:write|compose|create|generate|make|draft|craft|tell|give|share|sing|hear|know any|got any"
    "|(?:need|want|like)(?= an? )) (?!(?:me |us )?(?:about|what|who|why|how|when|if"
    "|the(?! lyrics to a )) )"
    f"(?:_ ){{0,5}}{_WORK}"
    "(?! (?:structure|points?|format|outline))",
    f"^(?:an?|another|one more) (?:_ )?{_WORK}(?: $| about)",
    "^(?:(?:can|could|will|would) you |let us |help me )?(?:brainstorm|invent|imagine|pretend"
    "|improvise|roast (?:me|my)|role ?play|make up|come up with|dream up)",
    "(?:suggest|give|generate|think of|need)"
    " (?:me )?(?:_ ){0,3}(?:names? (?:ideas|for (?:my|an?|our))|ideas)",
    "(?:give|tell|pick|choose|generate|say|suggest|name) (?:me )?(?:_ ){0,2}random",
    "(?:generate|draw|paint|create) (?:me )?an? (?:_ )?(?:image|picture|logo|illustration)"
    " (?:of|for)",
    "surprise me|make me laugh|(?:something|anything) (?:funny|creative|random)|be creative",
    "(?:tell|give) me (?:a|another) (?:fun|interesting) fact|pick a (?:number|card)",
    r"(?:flip|toss) (?:_ ){1,2}coin|(?:do|want) a coin (?:flip|toss)|heads or tails",
    r"roll (?:_ ){0,3}(?:die|dice|d\d\d?)|randomly (?:pick|choose)",
    "(?:any|some|favou?rite) (?:_ )?jokes?",
    "(?:schreibe?|erzähle?|escribe|cuéntame|écris|raconte)"
    " ~ (?:gedicht|witz|poema|chiste|poème|blague)",
)
_HAS_ONE_ANSWER = Phrases(
    "probability|odds|chances?|expected value|(?:an?|the) (?:_ )?(?:function|program|class|query)",
    "(?:python|bash|shell) script|(?:summary|analysis|meaning|plot|author|examples) of",
    "^(?:who|when|why|where) (?:_ )?(?:did|was|were)|^(?:did|what (?:_ )?did)",
)
_TASK = re.compile(
    r"(?:^|(?<=[.:!] )|(?<=\n))(?:Write|Compose|Tell|Create|Generate|Invent) (?:\w++ ){1,4}"
    r"(?:poem|haiku|limerick|sonnet|song|story|joke|riddle|slogan|tagline)\b"
)


def sets_creative_task(instructions: str) -> bool:
    """Whether the system prompt or the template asks for it, and the question is only a topic."""
    return bool(_TASK.search(instructions[:2000]))


def is_creative(wording: Wording) -> bool:
    return _CREATIVE.occur_in(wording.direct) and not (
        _HAS_ONE_ANSWER.occur_in(wording.whole) or PROGRAMMING.occur_in(wording.whole)
    )
