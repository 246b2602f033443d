"""Requests for something new, where the same answer twice is a fault."""

from .wording import Wording, phrases

_WORK = (
    "(?:poem|haiku|limerick|sonnet|verse|rhyme|song|lyric|rap|stor(?:y|ie)|tale|fable|novel|screenplay"
    "|joke|pun|riddle|slogan|tagline|jingle|toast|roast|essay|speech|blog post|tweet|caption"
    "|monologue|dialogue|fan fiction|poetry|pickup line|love letter|ode)s?"
)
_CREATIVE = phrases(
    "(?:write|compose|create|generate|make|draft|craft|tell|give|share|sing|hear|know any|got any"
    f"|(?:need|want|like)(?= an? )) (?!(?:me |us )?(?:about|what|who|why|how|the|when|if) )~ {_WORK}"
    "(?! (?:structure|points?|format|outline))",
    f"^(?:an?|another|one more) (?:_ )?{_WORK}(?: $| about)",
    "^(?:(?:can|could|will|would) you |let us |help me )?(?:brainstorm|invent|imagine|pretend|improvise"
    "|role ?play|make up|come up with|dream up)",
    "(?:suggest|give|generate|think of|need) (?:me )?(?:_ ){0,3}(?:names? (?:ideas|for (?:my|an?|our))|ideas)",
    "(?:give|tell|pick|choose|generate|say|suggest|name) (?:me )?(?:_ ){0,2}random",
    "surprise me|make me laugh|(?:something|anything) (?:funny|creative|random)|be creative",
    "(?:tell|give) me (?:a|another) (?:fun|interesting) fact|pick a (?:number|card)",
    "(?:flip|toss) (?:a|the) coin|roll (?:(?:an?|the|some|two|\\d) (?:_ ){0,2})?(?:die|dice|d\\d\\d?)",
    "(?:schreibe?|erzähle?|escribe|cuéntame|écris|raconte) ~ (?:gedicht|witz|poema|chiste|poème|blague)",
)
_ABOUT_CHANCE_OR_CODE = phrases(
    "probability|odds|chances?|expected|function|script|program|python|javascript|java|sql",
    "^(?:who|when|why|where) (?:_ )?(?:did|was|were)|^(?:did|what (?:_ )?did)",
)


def is_creative(wording: Wording) -> bool:
    return bool(_CREATIVE.search(wording.direct)) and not _ABOUT_CHANCE_OR_CODE.search(wording.whole)
