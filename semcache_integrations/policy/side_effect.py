"""Commands. A cached "Done!" would say that something happened when it did not."""

import re

from .wording import PROGRAMMING, Phrases, Wording

_OPENING = (
    "^(?:(?:hey|hi|ok|okay|now|then|and|yes|immediately) )?"
    "(?:(?:can|could|would) you |will you (?!charge )|let us |help me "
    "|(?:i (?:need|want|would like) (?:for )?you|you (?:need|have)) to |you must )?"
    "(?:go ahead and )?"
)
_WISH = "i (?:want|need|would like|wish|would love)"
_AMOUNT = r"(?:dollars|euros|gbp|\d\w{0,12})"
_DEFINITE = "(?:the|my|our|me|us|him|her|them|it|this|that|these|those|all)"
_OBJECT = f"(?:an?|some|another|{_DEFINITE}|{_AMOUNT})"
_DEAL = "(?:send|book|transfer|wire|pay|buy|sell|reserve|order|cancel|schedule|reschedule|rent)"
_KEPT = (
    "(?:alarm|timer|reminder|calendar|playlist|cart|(?:to do|todo|shopping|grocery|my) list"
    "|reservation|appointment|meeting|booking|ticket|issue|taxi|cab|uber|thermostat|light|basket"
    "|wishlist)s?"
)

_MANAGED = (
    "(?:invitation|invite|offer|request|claim|complaint|project|workspace|channel|service|server"
    "|cluster|instance|deployment|coupon|discount|hour|expense)s?"
)

_IMPERATIVES = [
    # Many are nouns too ("book recommendations", "transfer learning"), so an object must follow.
    f"(?:{_DEAL}|rebook|email|text|message|phone|dial|ring|forward|refund|charge|withdraw|deposit"
    f"|purchase|submit|post|invite|play|ship) {_OBJECT}",
    # "Delete a branch" asks how. "Delete the branch" means a real one.
    "(?:call|publish|deploy|restart|reboot|shut down|approve|reject|alert|delete|archive|assign"
    "|upload|lock|unlock|subscribe|upgrade|enrol|enroll|register|refill|renew|void"
    f"|roll back|rerun|trigger|provision|terminate|suspend|redeem|postpone|resend) {_DEFINITE}",
    "(?:decline|accept|rename|scale|apply|log|record|file|start|stop|close|reset|restore|share) "
    f"(?:(?:an?|{_DEFINITE}|\\d+) (?:_ ){{0,2}}){_MANAGED}",
    # These are never nouns, and seldom the title of a recipe.
    "(?:approve|escalate|revoke|reassign|unassign|redeploy|reopen|offboard|onboard)"
    " (?!(?:an?|vs|or|and) )_",
    # A number names a real one.
    "(?:refund|ship|close|merge|reject|delete|resolve|assign|return|void|retry|update|archive)"
    r" (?:the )?(?:order|invoice|ticket|issue|pull request|pr|job|case|claim) (?:_ )?\d\w{0,12}",
    "(?:grant|give|revoke|remove) (?:_ ){1,3}(?:access|permissions?|admin rights) (?:to|for|on)",
    "merge (?:the|this|my) (?:pull request|pr|branch)|mark (?:_ ){1,4}as|reply to ~ (?:say|saying)",
    "(?:invite|add|assign|remove) (?:_ ){1,2}(?:to|from) (?:the|our|my) (?:_ )?"
    "(?:team|group|channel|meeting|project|account|workspace)|call (?:an?|me an?)"
    " (?:taxi|cab|uber|doctor)",
    "(?:send|cancel|reschedule|unsubscribe|redial|notify|pay|buy|sell|reserve|order(?= more))"
    " (?!(?:vs|or|and|per|as|gap|culture|bank|ratio|policy|button|stubs?|slips?|scales?"
    "|grades?|bands?|periods?|dates?|rise|raise|fees?|every|at|within|anything|without) )_",
    "(?:transfer|wire|move|withdraw|deposit|put) (?:money|funds|cash|(?:_ ){0,3}dollars)",
    r"(?:book|order|schedule) (?:_ ){1,3}(?:for (?:me|us|two|\d+)|at \d\w{0,4}|on \w{3,6}day|from)",
    "deploy to|book (?:flights?|hotels?|tickets?|rooms?|table)",
    "(?:text|email|call|message) (?:_ ){1,2}(?:and (?:tell|ask|say|let)|saying|that"
    "|(?<!of )(?<!for )the|now|for me)",
    "(?:call|text|email|dial) (?!(?:center|centre|stack|option|marketing|etiquette|mining"
    "|editor)s? )_ $",
    "remind me (?!what |how |who |why |when |where |of the )~ (?:to|at|in|later)|wake me"
    "|(?:sign|log|clock|check|opt) (?:me|us) (?:up|in|out)|(?:connect|put) me (?:through|to|with)",
    "(?:close|freeze|block|lock|unlock|deactivate|suspend|terminate|renew|upgrade|downgrade|share"
    "|move|remove|erase|wipe|pause|stop|connect|disconnect|pair|sync|inform|unlink|unpair|unsync"
    "|link|extend|enable|disable) (?:_ )?my",
    "(?:change|update|set|switch) my (?:_ ){1,3}to|(?:issue|process) (?:an?|my|the) refund",
    "(?:put|place) (?:an?|the|my|this) (?:hold|block|freeze|stop|order)",
    "(?:make|place|start) an? (?:_ )?(?:call|payment|transfer|reservation)",
    "(?:add|put|remove|take|set|create|make|start|clear|delete|erase|update|open|file|turn|dim"
    f"|change|get|raise) (?:_ ){{0,9}}{_KEPT}"
    "(?: $| (?:for|at|to|on|off|with|about|in|from|that|of))",
    "(?:turn|switch) (?:on|off|up|down) (?:the|my)|turn (?:it|this|that) (?:on|off|up|down)",
    "(?:raise|lower|turn|set|put|make|increase|decrease|change) (?:_ ){0,2}(?:volume|brightness)"
    "(?! of )",
    "(?:skip|play|go to|pause) (?:_ ){0,4}(?:song|track|music|playlist|album)",
    "(?:add|put|remove|take|cross|delete|include) (?:_ ){1,8}(?:to|on|in|from|off) (?:my|the)"
    " (?:_ ){0,2}(?:list|calendar|playlist)|dial _|start playing|(?:_ ){0,3}next (?:song|track)",
    "(?:tell|let) (?:my _|him|her|them) (?:know|that|i)|let (?!me |us )_ know",
]
_BOOKED = (
    "(?:reservation|appointment|booking|meeting|subscription|membership|flight|room|table|taxi|cab"
    "|ride|alarm|timer|reminder|playlist|calendar|cart|list)s?"
)
_COMMAND = Phrases(
    f"{_OPENING}(?:{'|'.join(_IMPERATIVES)})",
    "^(?:can|could|would) you reset my",
)
# A wish is a command once it says what, how much or when.
_WISHED = Phrases(
    f"(?:{_WISH} to|i (?:must|have to|got to)) {_DEAL} (?:_ ){{0,6}}{_AMOUNT}|{_WISH} to (?:book"
    "|reserve|rent|schedule|transfer|(?:pay|share|send) my)",
    f"{_WISH} (?:to (?:make|set|get) )?an? (?:_ ){{0,2}}(?:alarm|timer|reminder|reservation|taxi"
    "|cab|uber|ride|call)",
    f"{_WISH} (?!to (?:know|see) )(?:_ ){{1,6}}(?:transferred|added to my|ordered|booked|frozen)",
    f"(?:{_WISH} to|i (?:must|have to)) (?:cancel|reschedule|move|renew|add|put|remove|delete"
    f"|clear) (?:_ ){{0,6}}(?:my|our|the) (?:_ ){{0,2}}{_BOOKED}",
    f"{_WISH} to (?:unsubscribe|(?:call|text|email|notify|inform) (?!an? |you )_"
    "|return (?:these|this))",
    "(?:get|find) (?:me|us) an? (?:_ )?(?:table|room|hotel|flight|taxi|cab|ride)(?! (?:of|that) )",
)
_ONLY_WORDS = Phrases(
    "^order (?:_ ){1,6}(?:by|alphabetically|ascending|descending|from _ to)",
    "(?:me|us) (?:an?|the|some) (?:_ )?(?:list|example|summary|explanation|overview|step|recipe)s?",
    "(?:duplicates|elements?|cron|(?:get|post|http) request)|(?:steps|instructions|policy) $",
    "^(?:create|make) (?:_ ){0,5}(?:agenda|template|checklist)|play (?:the role|devil)",
)


_INQUIRES = Phrases("^(?:how|what|why|where|which|is|are|do|does|will(?! you )|can i|should)")
# "Cancel order after shipping, possible?" is typed as one would search.
_SEARCH = Phrases("(?<!know )(?<!ask )(?<!them )(?:how|why|where|possible|ok|allowed) $")
_TO_THE_ASSISTANT = re.compile(r"\b(?:you|u|please|pls|me|us|my|this|that|it)\b|[^?\s]\s*\Z", re.I)


def has_side_effect(wording: Wording) -> bool:
    text = wording.direct
    if _ONLY_WORDS.occur_in(text) or PROGRAMMING.occur_in(text) or _SEARCH.occur_in(text):
        return False
    if _COMMAND.occur_in(text) and _TO_THE_ASSISTANT.search(wording.text):
        return True
    # In "I want to cancel my plan, how do I do that?" the wish is only the background.
    return _WISHED.occur_in(text) and not (wording.asks_how or _INQUIRES.occur_in(text))
