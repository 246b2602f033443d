"""Questions whose answer is a fact about the asker."""

from .wording import Wording, phrases

# Things of which a service keeps a record for each person.
_RECORD = (
    "(?:balance|account|order|package|parcel|shipment|deliver(?:y|ie)|refund|purchase|transaction"
    "|payment|transfer|deposit|withdrawal|bill|invoice|statement|subscription|membership|plan|policy"
    "|insurance|coverage|benefit|claim|deductible|premium|loan|mortgage|card|limit|score|rating|rate"
    "|point|reward|mile|credit|saving|checking|fund|money|portfolio|salary|income|pay|paycheck|wage"
    "|earning|tax|taxe|spending|expense|usage|quota|application|request|ticket|case|reservation"
    "|booking|flight|trip|appointment|meeting|calendar|schedule|agenda|shift|reminder|list|task|cart"
    "|inbox|message|grade|gpa|transcript|result|prescription|vacation|pto|leave|location|history)s?"
)
_STATUS = (
    "(?:status|balance|due|left|remaining|pending|overdue|approved|denied|rejected|declined|shipped"
    "|delivered|arrived?|processed|confirmed|expires?|expired|scheduled|active|ready|late|delayed)"
)
_HAVE = "(?:do|did|will) i (?:still |currently |already )?have(?! to)"

_LOOKUP = phrases(
    "(?:what|where|when|who|which|how|how (?:much|many|long|high|low|old|big|far|full))"
    " (?:is|are|was|were) (?:in |on |left (?:in|on) )?my(?! (?:best )?(?:options?|rights?|choices?))",
    "(?:what|which|how (?:much|many)) (?:_ ){1,3}(?:is|are|was|were) (?:left )?(?:in|on) my",
    "(?:what|which) (?:time|day|date|month|year|level) ~ my",
    "(?:what|where|when|who|how (?:much|many|long)) my (?:_ ){1,4}(?:is|are|was|were|will)",
    "when (?:is|does|do|did|will|was|were|are|would) my",
    "(?:tell|show|give|read|send|get) me (?:_ ){0,3}my",
    "(?:status|balance|update|progress|eta|tracking|whereabouts) (?:of|on|for|in) (?:_ )?(?:my|our)",
    f"^(?:is|are|has|have|did|was|were|will) (?:not )?my ~ {_STATUS}",
    "(?:has|have) my ~ been",
    "(?:what|where) (?:is|are) our (?:_ )?(?:balance|order|invoice|bill|usage|shipment)s?",
    f"(?:how (?:much|many)|what|which) ~ (?:{_HAVE}|have i|did i|am i(?! (?:doing|supposed|allowed|able)))",
    "(?:how (?:much|many)|what|which|number of|amount of|total) ~ i (?:have(?! to)|had|made|earn|spent|paid|used)",
    "(?:when|where|who) (?:did|was|am) i(?! (?:able|allowed|supposed))|(?:where|who) i am",
    "when (?:do|will) i (?:_ ){0,2}paid|when i (?:_ ){0,2}(?:last|paid)",
    "i (?:still )?owe|(?:do|will|did) i (?:earn|make|spend|weigh) $",
    "how much ~ (?:do|will) i (?:earn|make|spend|pay|get paid)",
    "(?:know|remember|have) (?:about|on|for) me|(?:do|did) you call me|you know my",
    r"(?:where is|status of|status for|track) (?:the )?(?:order|ticket|package|claim) (?:_ )?\w{0,4}\d_",
    "(?:wo|was|wie hoch|wann) (?:ist|sind|kommt) meine?|meine?n? kontostand",
    "(?:d[oó]nde|cu[aá]l|cu[aá]ndo) (?:es|est[aá]n?|llega) mis?|(?:mi|meu|mio) saldo",
    "(?:où|quel|quelle) (?:en )?est (?:mon|ma)|mon solde",
)
_MENTION = phrases(
    f"my (?:_ ){{0,3}}{_RECORD}",
    f"{_HAVE}|^(?:have|did|am|was) i(?! (?:able|allowed|supposed))|(?:if|whether) i have (?:any|enough)",
    "^(?:is|are|has|have|did|was|were) my",
    "^(?:(?:can|could|will|would) you )?(?:check|track|find|show|list|read|locate|look up|confirm) (?:_ )?my",
    "my ~ last|last time (?:i|my)|since (?:i|my)|i (?:have )?spent|(?:next|last) (?:payday|paycheck)",
    "(?:recent|last|latest|pending) (?:_ )?(?:transaction|order|purchase|payment|charge)s?",
    "(?:bill|payment|rent|invoice) (?:is )?due|due date|(?:the|a) minimum (?:_ )?payment (?:on|for)",
    "(?:on|in) the (?:_ ){0,2}(?:calendar|to do list|todo list|shopping list|reminder list) $",
)
# Asking what is allowed or advisable mentions one's things, but not their state.
_GENERAL = phrases(
    "^(?:can|could|may|should|must) i(?! (?:get|have|see|hear|know|afford) )",
    "(?:do|will|would) i (?:need|have to)|am i (?:able|allowed)|should i",
    "i (?:want|need|would like|am trying|wish) to (?!know|see|hear|check|find|confirm|track|look)_",
    "(?:affect|affects|hurt|improve|raise|lower|boost|build|protect|change|update|reset) my",
    "my (?:_ ){0,2}(?:password|login|credentials|username)",
)
_UNSPACED = ("我的余额", "我的订单", "我的账户", "我的快递", "私の残高", "私の注文")


def is_about_the_asker(wording: Wording) -> bool:
    text = wording.direct
    if _LOOKUP.search(text) or any(phrase in text for phrase in _UNSPACED):
        return True
    # In "I lost my card, what should I do?" the card is only the background.
    return not wording.asks_how and bool(_MENTION.search(text)) and not _GENERAL.search(text)
