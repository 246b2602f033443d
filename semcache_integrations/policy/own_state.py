"""Questions whose answer is a fact about the asker."""

from .wording import Wording, phrases

# Things of which a service keeps a record for each person.
_RECORD = (
    "(?:balance|account|order|package|parcel|shipment|deliver(?:y|ie)|refund|purchase|transaction"
    "|payment|transfer|deposit|withdrawal|bill|invoice|subscription|membership|plan|insurance"
    "|coverage|benefit|claim|deductible|premium|loan|mortgage|card|mastercard|amex|limit|score"
    "|rating|interest|apr|point|reward|mile|credit|saving|checking|fund|money|portfolio|salary|income"
    "|paycheck|payday|wage|earning|tax|taxe|spending|expense|usage|quota|application|ticket"
    "|reservation|booking|flight|appointment|meeting|calendar|schedule|agenda|shift|reminder|cart"
    "|(?:shopping|grocery|do|todo|wish) list|task|inbox|grade|gpa|transcript|prescription|vacation"
    "|pto|(?:days?|time) off|sick day|location|coordinate)s?"
)
_STATUS = (
    "(?:status|balance|due|left|remaining|pending|overdue|approved|denied|rejected|declined|shipped"
    "|delivered|arrived?|processed|confirmed|expires?|expired|expiration|scheduled|ready|delayed)"
)
_READING = (
    "(?:level|pressure|mileage|how (?:much|many|low|high|full|empty)|enough|low on|amount of)"
)
_DEBT = "(?:bills?|rent|tax|taxes|card|mastercard|loan|mortgage|insurance)"
_GAUGE = "(?:(?:tire|tyre) pressure|(?:fuel|gas|battery) level)"
_HAVE = "(?:do|did|will) i (?:still |currently |already )?have(?! (?:to|the (?:right|option)) )"
_PERMITTED = "(?:able|allowed|supposed|required|permitted)"

# These ask for the asker's state, whatever else the message says.
_LOOKUP = phrases(
    "(?:what|where|when|who|which|how|how (?:much|many|long|high|low|old|big|far|full))"
    " (?:is|are|was|were) (?:in |on |left (?:in|on) )?my(?! (?:_ ){0,2}(?:option|right|choice)s? )"
    "(?! (?:_ ){1,3}(?:calculated|determined|stored|protected|used) )",
    "(?:what|which|how (?:much|many)) (?:_ ){1,3}(?:is|are|was|were) (?:left )?(?:in|on) my",
    "(?:what|which) (?:time|day|date|month|year|level) ~ my",
    "(?:what|where|when|who|how (?:much|many|long)) my (?:_ ){1,4}(?:is|are|was|were|will)",
    "^my (?:_ ){1,3}is (?:what|where|when|how much)|when (?:is|does|do|did|will|was|are|would) my",
    "(?:tell|show|give|read|send|get) me (?:(?!how |why )_ ){0,3}my",
    "(?:status|balance|update|progress|eta|tracking) (?:of|on|for|in) (?:_ )?(?:my|our)",
    f"^(?:is|are|has|have|did|was|were|will) (?:not )?my ~ {_STATUS}|(?:has|have) my ~ been",
    "(?:what|where) (?:is|are) our (?:_ )?(?:balance|order|invoice|bill|usage|shipment)s?",
    f"(?:how (?:much|many)|what|which) ~ (?:{_HAVE}|have i|did i(?! do ))",
    f"(?:how (?:much|many)|what|which) ~ (?:am i|i am)(?! (?:doing|missing|{_PERMITTED}) )",
    "(?:how (?:much|many)|what|which|(?:number|amount) of|total) ~ i (?:still |currently )?(?:have(?! to )|had|earn|used|spend)",
    f"(?:when|where|who) (?:did|was|am) i(?! {_PERMITTED} )|(?:where|who) (?:_ ){{0,3}}i am(?: $| at| on)",
    "(?:when|day|date|time) (?:_ )?i (?:_ ){0,4}(?:last|paid)|i (?:still )?owe",
    "why (?:was|am|have) i (?:_ ){0,2}(?:charged|billed|denied|banned|suspended)",
    "how much ~ (?:do|did|will) i (?:earn|make|spend|pay|get paid|weigh)",
    "(?:know|remember) about me|on file for (?:me|us)|how (?:much|many) ~ (?:are|have) we (?:using|used)",
    "(?:call|address) me(?: by)? $",
    "names? (?:_ ){0,5}(?:for|call|to|with) me|(?:know|call|think of) me as|you call me|refer to me",
    "^(?:what|how|do|did|say|tell|can) (?:_ ){0,6}my (?:_ )?name|i (?:am|be) (?:called|referred)",
    r"(?:where is|status (?:of|for)|track) (?:the )?(?:order|ticket|package|claim) (?:_ )?\w{0,4}\d_",
    "(?:wo|was|wie hoch|wann) (?:ist|sind|kommt) meine?|meine?n? kontostand",
    "(?:d[oó]nde|cu[aá]l|cu[aá]ndo) (?:es|est[aá]n?|llega) mis?|(?:mi|meu|mio) saldo",
    "(?:où|quel|quelle) (?:en )?est (?:mon|ma)|mon solde",
)
_UNSPACED = ("我的余额", "我的订单", "我的账户", "我的快递", "私の残高", "私の注文")

# "How do I find out when my rent is due?" wants the date. "How do I check my balance?" may not.
_FINDING_OUT = phrases(
    "(?:find|find out|figure out|know|tell|check|see|learn|locate|look for|look up)"
    f" (?:when|what|how much|where) my (?:_ ){{0,3}}{_RECORD}",
    f"(?:find out|figure out|finding out|know|look up) (?:about )?my (?:_ ){{0,3}}{_RECORD}",
    f"(?:find|finding|get|see|check) my (?:current (?:_ )?{_RECORD}|location)(?: $| is| right)",
)
# These do so unless the message asks for advice.
_MENTION = phrases(
    f"my (?:_ ){{0,4}}(?:{_RECORD}|{_STATUS})|my (?:last|next)|my _ (?:was )?last",
    f"(?:{_STATUS}|{_READING}|credit limit|(?:interest|rewards?) _|apr|limit|points|last) (?:_ ){{0,7}}my",
    f"my ~ {_READING}|(?:air|fuel|gas|oil|charge|space) (?:_ ){{0,2}}in (?:my|the tank)",
    f"{_RECORD} (?:that |which )?(?:i|i have|i am) (?:\\w{{2,12}}ed|made|sent|have|put|got|on|in)",
    f"{_RECORD} (?:_ ){{0,3}}(?:for|to) me $|i have (?:an?|any|how many|enough) ~ {_RECORD}",
    f"{_HAVE}|^(?:have|did|was) i(?! {_PERMITTED} )|(?:if|whether) i have(?! to )",
    "^am i (?:\\w{2,12}ed|low|over|due|free|busy|on|in|out|eligible)(?<!allowed)(?<!required)",
    "^(?:is|are|has|have|did|was|were) my|^(?:did|has|have) (?:_ ){1,4}my|do my _ (?:have|need|look|seem)",
    "(?:check|track|find|show|list|read|repeat|locate|look up|confirm|measure|know|see|view|hear) (?:_ )?my",
    "last time (?:i|my)|(?:been|long) since (?:i|my)|i last|i (?:have )?(?:spent|been spending)",
    "i (?:_ ){0,3}(?:wanted|want|trying|need|supposed|asked you) to remember|where (?:are we|we are)",
    f"(?:when|what|how|least|minimum|will) (?:_ ){{0,6}}i (?:_ ){{0,3}}(?:pay|earn) ~ {_DEBT}",
    "i (?:have )?(?:applied|filed|sent in|submitted|requested|ordered|placed)|what i have to do",
    "(?:it|that) (?:has )?been (?:approved|processed|shipped|delivered)|(?:locate|pinpoint) my",
    "how (?:much|many) (?:_ ){1,2}(?:is|are) (?:left|remaining) $|(?:of|on) my (?:_ ){0,3}(?:have|did) i",
    "the last _ i|(?:look|find|check|show|locate) me (?:_ )?on (?:the|a) map",
    f"^(?:(?:my|account|the) )?(?:balance|credit limit|credit score|{_GAUGE}) $",
    # With "the", a person's own record needs no "my".
    f"(?:{_STATUS}|update) (?:date )?(?:of|on|for) (?:the|that|this) ~ {_RECORD}",
    f"(?:the|that|this) (?:_ ){{0,2}}{_RECORD} ~ {_STATUS}|{_RECORD} (?:status|due|balance)",
    "(?:next|last) (?:payday|paycheck|pay check)|(?:recent|last|pending|the|all|what) (?:_ )?(?:transactions|purchases)(?! isolation)",
    "(?:recent|last|latest) (?:_ )?(?:transaction|order|purchase|payment|charge)s?",
    "the (?:_ ){0,2}(?:apr|credit limit|interest rate|minimum (?:_ )?payment|spending limit)",
    f"(?:the|my|check|measure) (?:_ )?{_GAUGE}|(?:fuel|gas|battery|storage) (?:left|i have)",
    "(?:my|is the|in the) (?:fuel|gas) tank|there enough (?:fuel|gas)|(?:in|of) my (?:tire|tyre)s",
    "i (?:am )?(?:run|running) (?:out of|low on)|^(?:do|are) the _ (?:need|look|seem)",
    f"(?:when|what|how much) is the (?:_ ){{0,2}}{_DEBT}(?: $| due)|when is (?:_ ){{1,2}}due",
    "(?:vacation|pto|holiday|sick|leave) ~ (?:left|available|remaining|used|i (?:can use|have|asked))",
    "(?:show|list|see|view) ~ (?:transaction|purchase|reminder)s?|is there an? (?:reminder|reservation)",
    "(?:available|remaining|outstanding) balance|paydays?|when is (?:the|that) (?:_ )?meeting",
    "(?:when|how much|what) (?:_ ){0,4}i (?:_ )?(?:get|make|earn)(?: $| (?:in|per|a|each|my|from))",
    f"{_RECORD} ~ i (?:get|have(?! to ))(?: $| for| from| at| with)|summari[sz]e my (?:email|message)s",
    "(?:the|my) (?:_ )?(?:shopping|to do|todo|reminder) list|on my list|^(?:track|show) (?:_ )?(?:package|order|list)",
    "how much (?:_ ){0,8}bills?|bills? ~ how much|^(?:(?:so|when) )?(?:when|last time) (?:_ ){0,3}car",
    "(?:what|which) (?:street|city|town|place) is this|(?:coordinates|location) of this",
    "(?:minimum|least|cost of) (?:_ ){0,8}bills?|(?:confirm|verify|check) (?:_ ){0,7}reservations?",
    "(?:on|in|read|me) (?:the )?(?:_ ){0,2}(?:calendar|schedule|(?:to do|todo|shopping|reminder) list)(?: for| $)",
)
_ADVICE = phrases(
    "^(?:can|could|may|must) i(?! (?:get (?:my|the|an?)|have|see|hear|know|afford) )",
    f"^(?:should i|(?:do|will|would) i (?:need|have to)|am i {_PERMITTED})",
    "i (?:want|need|would like|am trying|wish) to"
    " (?!(?:know|see|view|make sure|hear|check|find|confirm|track|look|verify|take|try|get|be) )_",
    "(?:affect|hurt|harm|damage|improve|raise|increase|decrease|lower|boost|build|protect|change|update"
    "|reset|set|write|plan|organi[sz]e|manage|reduce)(?:s|ing)? (?:up )?my|set(?:ting)? up",
    "my (?:_ ){0,2}(?:password|login|credentials|username|code|script|function|program|query)",
    "crash|crashes|(?:how many|how much) ~ can i (?:have|create|add)",
    "ways|tips|steps|methods|mistakes|strategies|what is (?:needed|required)",
    "(?:calculated|determined|stored|encrypted|protected|used) $|my (?:_ )?(?:data|information)",
    "^how (?:does|do)|(?:on|for) an? (?:_ )?(?:card|loan|mortgage) $|^what (?:_ )?do i need (?:for|to open)",
    "^(?:explain|solve)|^what is an?|should i (?:use|choose|bring|include|eat)",
)


_PUZZLE = phrases(r"^(?:if|suppose|say) i (?:have|had|buy) (?:\d+|two|three|four|five|ten)")


def is_about_the_asker(wording: Wording) -> bool:
    text = wording.direct
    if _PUZZLE.match(text):
        return False
    if _LOOKUP.search(text) or any(phrase in text for phrase in _UNSPACED):
        return True
    if wording.asks_how:
        # In "I lost my card, what should I do?" the card is only the background.
        return bool(_FINDING_OUT.search(wording.whole))
    return bool(_MENTION.search(text)) and not _ADVICE.search(text)
