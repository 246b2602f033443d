"""Questions whose answer is a fact about the asker.

This rule leans towards skipping, since a miss here shows one person's affairs to another, and a
user scope turns it off.
"""

from .wording import Phrases, Wording

_FIGURE = (
    "(?:score|rating|interest(?: rate)?|apr|point|reward|limit|salary|income|benefit|gpa|location"
    "|coordinate|expir\\w{1,5} date)s?"
)
# Things of which a service keeps a record for each person.
_RECORD = (
    f"(?:{_FIGURE}|(?:balance|account|order|package|parcel|shipment|deliver(?:y|ie)|refund|purchase"
    "|transaction|payment|transfer|deposit|withdrawal|bill|invoice|subscription|membership|plan"
    "|insurance|coverage|claim|deductible|premium|loan|mortgage|rent|card|mastercard|amex|mile"
    "|credit|saving|checking|fund|money|portfolio|paycheck|payday|wage|earning|tax|taxe|spending"
    "|expense|usage|quota|application|ticket|reservation|booking|flight|appointment|meeting"
    "|calendar|schedule|agenda|shift|reminder|cart|(?:shopping|grocery|do|todo|wish) list|task"
    "|inbox|grade|transcript|prescription|vacation|pto|(?:days?|time) off|sick day|tank|tire|tyre"
    "|fuel)s?)"
)
# Those that are somebody's own even when no owner is named.
_OWN_RECORD = (
    "(?:credit (?:card )?(?:limit|score|rating)|(?:available|remaining|outstanding|account) balance"
    "|(?:minimum|min) (?:_ )?(?:payment|to pay)|(?:vacation|sick) days ~ left|vacation request"
    "|spending limit|interest rates?|apr|pay ?(?:day|check)s?|pto|(?:reward|loyalty)s? (?:points"
    "|balance)|(?:insurance|health) (?:benefits?|plan)|reminders?|(?:shopping|grocery|to do"
    "|todo) list|(?:tire|tyre) pressure|(?:fuel|gas|battery) level|(?:gas|fuel) tank|(?:me|the|all"
    "|any|recent|last|what) (?:_ )?transactions(?! isolation)|me the transaction on|(?:electric"
    "|electricity|water|gas|phone|cable|internet|utility|power|pay|paying) (?:_ )?bills?"
    "|bills? (?:_ ){0,5}how much|(?:how much is the|minimum|least) (?:_ ){0,6}bill"
    "|(?:all|the|recent|what|which) (?:_ )?purchases"
    "|due date|the (?:tire|tyre)s|there (?:is )?an? reservation|(?:on|in) the (?:calendar|tank))"
)
_SHARED = (
    "(?:balance|order|invoice|bill|usage|shipment|revenue|sale|spend|budget|quota|subscription"
    "|licen[cs]e|contract|account)s?(?! (?:policy|process|terms) )"
)
_STATUS = (
    "(?:status|balance|due|(?<!my )(?<!the )left|remaining|pending|overdue|approved|denied|rejected"
    "|declined|shipped|delivered|arrived?|processed|confirmed|expires?|expired|expiration"
    "|scheduled|ready|delayed)"
)
_HAVE = "(?:do|did) i (?:still |currently |already )?have(?! (?:to|the (?:right|option)|a case) )"
_PERMITTED = (
    "(?:able|allowed|supposed|required|permitted|entitled|obliged|meant|protected|forced|insured)"
)
_INQUIRE = "(?:check|track|find|show|list|read|repeat|locate|look up|confirm|know|see|view|hear)"

# These ask for the asker's state, whatever else the message says.
_LOOKUP = Phrases(
    "(?:what|where|when|who|which|how|how (?:much|many|long|high|low|old|big|far|full))"
    " (?:is|are|was|were) (?:in |on |left (?:in|on) )?my"
    "(?! (?:_ ){0,2}(?:option|right|choice|step|chance)s? )"
    "(?! (?:_ ){1,3}(?:calculated|determined|stored|protected|used) )",
    "(?:what|which|how (?:much|many)) (?:_ ){1,3}(?:is|are|was|were) (?:left )?(?:in|on) my",
    "(?:what|which) (?:time|day|date|month|year|level) ~ my",
    "(?:what|where|when|who|how (?:much|many|long)) my (?:_ ){1,4}(?:is|are|was|were|will)",
    "when (?:is|does|do|did|will|was|are|would) my",
    "(?:tell|show|give|read|send|get) me (?:(?!how |why |to )_ ){0,3}my",
    "(?:status|balance|update|progress|eta|tracking) (?:of|on|for|in) (?:_ )?(?:my|our)",
    f"^(?:is|are|has|have|did|was|were|will) (?:not )?my ~ {_STATUS}|(?:has|have) my ~ been",
    "(?:what|where|when|how (?:much|many)) (?:_ )?(?:is|are|was|were|do|does)"
    f" our (?:_ )?{_SHARED}",
    "(?:what|which) _ are we on|anything (?:_ )?i (?:still )?(?:need|have) to",
    "how (?:much|many) ~ (?:are|have) we (?:using|used)",
    f"(?:how (?:much|many)|what|which) ~ (?:{_HAVE}|will i have|have i(?! done )|did i(?! (?:do"
    "|miss) ))",
    f"(?:how (?:much|many)|what|which) ~ (?:am i|i am)(?! (?:doing|missing|looking|{_PERMITTED}) )",
    "(?:how (?:much|many)|what|which|(?:number|amount) of|total) ~ i (?:still "
    "|currently )?(?:(?<!can i )have(?! to )|had|earn|earned|saved|used|spend)",
    "how much ~ (?:do|did|will) i (?:earn|make|spend|pay|get paid|weigh)|i (?:still )?owe"
    "|how much i make",
    f"(?:when|where|who) (?:did|was|am) i(?! {_PERMITTED} )",
    "(?:where|who) (?:_ ){0,3}i am(?: $| at| on| located| right now)|my (?:_ )?(?:position"
    "|whereabouts) $",
    "(?:when|day|date|time) (?:_ )?i (?:_ ){0,4}(?:last|paid)",
    "why (?:was|am|have) i (?:_ ){0,2}(?:charged|billed|denied|banned|suspended)",
    "(?:have|got|there) enough (?:gas|fuel|money|funds|to cover)|i expect my|do i need to pay my"
    "|(?:on|in) my (?:_ )?(?:list|tank) $",
    "i (?:_ ){0,2}(?:spend|put|charge) (?:on|with) my|how (?:does|do) my (?:_ ){1,3}look",
    "what do i (?:need to (?:buy|get|shop)(?! to | for )|make(?= (?:in a|per|yearly|monthly)))"
    "|(?:when|day) (?:that )?(?:do )?i get paid $",
    "(?:know|remember) about me|on file for (?:me|us)",
    "(?:call|address|addressing|refer to) me(?: as| by)? $|you (?:_ )?(?:call|refer to|reference"
    "|have) me",
    "(?:know|call|think of) me (?:as|by)|names? (?:_ ){0,5}(?:for|call|to|with) me|i (?:am|be)"
    " called",
    r"(?:where is|status (?:of|for)|track) (?:the )?(?:order|ticket|package|claim) \w{0,4}\d_",
    "^(?:is|has|was|did) (?:the )?(?:order|invoice|ticket|claim|payment|case|refund)"
    r" (?:\w{1,4} )?\w{0,4}\d_",
    "(?:wo|was|wie hoch|wann) (?:ist|sind|kommt) meine?|meine?n? kontostand",
    "(?:d[oó]nde|cu[aá]l|cu[aá]ndo) (?:es|est[aá]n?|llega) mis?|(?:mi|meu|mio) saldo",
    "(?:où|quel|quelle) (?:en )?est (?:mon|ma)|mon solde",
)
_UNSPACED = ("我的余额", "我的订单", "我的账户", "我的快递", "私の残高", "私の注文")

# "How do I find out when my rent is due?" is put as a how-to, and wants the date.
_FINDING_OUT = Phrases(
    "(?:find|find out|figure out|know|tell|check|see|learn|locate|look for|look up)"
    f" (?:when|what|how much|where|if|whether) (?:my (?:_ ){{0,3}}{_RECORD}|i am)",
    f"(?:find out|figure out|know|look up) (?:_ ){{0,3}}my (?:_ ){{0,3}}{_RECORD}",
    f"(?:find|finding|locate|get|see|view|look at) (?:_ ){{0,2}}my (?:_ ){{0,2}}{_FIGURE}",
    f"{_FIGURE} (?:for|on|of) my",
)

# These ask for it unless the message wants advice.
_MENTION = Phrases(
    f"my (?:_ ){{0,4}}(?:{_RECORD}|{_STATUS})|my (?:last|next|(?:_ )?name|_ (?:was )?last)",
    f"(?:{_STATUS}|{_FIGURE}|level|pressure|mileage|enough|amount|last) (?:_ ){{0,7}}my",
    "^(?:what|when|where|how (?:much|many|long|low|high|far|soon))"
    " (?:(?!(?:should|can|could|for|best|causes|makes) )_ ){0,9}my"
    "(?! (?:_ ){0,2}(?:option|right|choice|step|chance)s? )",
    f"(?:{_INQUIRE}|measure) (?:_ )?my|on my list|summari[sz]e my (?:email|message)s",
    "^(?:is|are|has|have|did|was|were) my|^does my ~ have (?:enough|any)|when (?:was|is)"
    " (?:the )?(?:car|_ due)|^(?:did|has|have) (?:_ ){1,4}my",
    "do my _ (?:have|need|look|seem)",
    f"{_RECORD} (?:_ ){{0,4}}(?:(?<!can )(?<!should )i|(?:for|to) me $|me on)",
    f"i (?:(?!about |an? )_ ){{0,6}}(?!(?:order|plan|point) (?:to|of) ){_RECORD}",
    "i have (?:an? |any )?(?:_ )?(?:reservation|table|meeting|appointment|booking)s? (?:at|for"
    "|with)",
    f"{_HAVE}|^(?:have|did|was) i(?! {_PERMITTED} )|(?:if|whether) i have(?! to )",
    r"^am i (?:\w{2,12}ed|low|over|due|free|busy|on|in|out|eligible)",
    "last (?:time|_) (?:i|my)|(?:been|long) since (?:i|my)|i last",
    "i (?:have )?(?:spent|applied|filed|submitted|requested|ordered|placed|been spending)",
    "(?:when|how much|what) ~ (?<!can )i (?:(?!can )_ )?(?:get|make|earn|pay)(?: $| (?:in|per|a"
    "|each|my|from))",
    "i (?:_ ){0,3}(?:wanted|want|trying|need|supposed|asked you) to remember",
    "what (?:_ ){0,2}i (?:have|need) to (?:do|buy)(?: $| on| at)",
    "i (?:am )?(?:run|running) (?:out of|low on)|(?:fuel|gas|battery) (?:is )?(?:left|i have)",
    "(?:air|fill|inflate) (?:in |up )?(?:my|the) (?:tire|tyre)s|i need (?:to get )?(?:more )?gas"
    "|where (?:are we|we are)|me (?:_ )?on (?:the|a) map",
    "(?:what|which) (?:street|city|town|place) is this|(?:coordinates|location) of this",
    _OWN_RECORD,
    f"(?:{_STATUS}|update) (?:date )?(?:of|on|for) (?:the|that|this) ~ {_RECORD}",
    f"(?:the|that|this) (?:_ ){{0,2}}{_RECORD} (?:(?!whose |that |with )_ ){{0,4}}{_STATUS}"
    f"|{_RECORD} (?:is |are )?{_STATUS}(?: $| on| for| in| of)",
    "(?:it|that) (?:has )?been (?:approved|processed|shipped|delivered)",
    "(?:recent|last|latest) (?:_ )?(?:transaction|order|purchase|payment|charge)s?",
    "(?:confirm|verify|check) (?:_ ){0,7}reservations?|when is (?:the|that) (?:_ )?meeting",
    f"^(?:(?:what is the )?balance|{_INQUIRE} (?:the )?{_RECORD}) $|on the schedule",
)
_ADVICE = Phrases(
    "^(?:can|could|may|must) i(?! (?:get (?:my|the)|have|see|hear|know|afford) )",
    f"^(?:should i|(?:do|will|would) i (?:need|have to)|am i {_PERMITTED}|will i (?:be|lose))",
    "^(?:what (?:_ )?|which _ |how often )should i|^(?:what|which) _ do i need",
    "(?:should|can) i (?:use|choose|pick|bring|include|eat|drink|take|add|create|change|send)",
    "can i (?:have (?:on|in|per)|transfer|withdraw|deposit|return|buy|hold)",
    "i (?:have )?(?:lost|forgot|forgotten|misplaced) my|my _ (?:was|is|got|has been) stolen",
    "does it (?:take|cost) to|(?:fees?|rules?|limits?) appl(?:y|ies)|do i get with",
    "^(?:why|what (?:affects|causes|determines))(?! (?:_ ){0,6}(?:my|i) )",
    "^(?:do you (?:offer|support|accept|charge|send)|does (?:the|your) (?:app|site|service))",
    "an? (?:_ )?(?:credit score|apr|interest rate)|^what are _ _ $",
    "(?:what|how many) (?:_ ){0,2}do i need (?:for|to(?! (?:pay|do|buy|get) ))",
    "i (?:want|need|would like|am trying|wish) to"
    f" (?!(?:{_INQUIRE}|make sure|look|verify|take|try|get|be|pay) )_",
    "(?:affect|hurt|harm|damage|improve|raise|increase|decrease|lower|boost|build|protect|change"
    "|update|reset|set|write|plan|organi[sz]e|manage|reduce)(?:s|ing)? (?:up )?(?:my|your|credit)",
    "set(?:ting)? up|ways|tips|steps|methods|mistakes|strategies|policy|crash|crashes|roll ?over",
    "my (?:_ ){0,2}(?:password|login|credentials|username|code|script|function|program|query"
    "|config)",
    "my (?:_ )?(?:data|information)|(?:calculated|determined|stored|encrypted|protected) $",
    "^(?:explain|solve|how (?:does|do))|^what is (?:an?|needed|required)|^what (?:is|are) _ $",
    "(?:on|for|of) an? (?:_ ){0,2}(?:card|loan|mortgage|account|bike|car) $|(?:improve|build) _ _",
)
# What is allowed, covered or only supposed is answered by rules that are the same for everyone.
_GENERAL = Phrases(
    f"^(?:is|are|am) (?!you |i going )~ {_PERMITTED}(?! to be )|money back|covered (?:by|under)",
    "^(?:will|would|does|is|are|am|do(?! you )) (?:(?!due |know )_ ){1,12}(?:if|unless|after|when"
    "|while|without|abroad)|^(?:can|could|may) (?!you |i |the (?:funds|money) )_",
    "^(?:for )?how (?:early|late|often|frequently|long (?:can|does|do|will) (?!my |it |i )_)",
    "^does my ~ cover",
    "(?:how|why|possible|ok) $|what (?:would|will) i get|^am i (?:owed|charged|billed|refunded)",
    "(?:largest|heaviest|longest|latest|something) (?:_ )?i can|how much notice|^(?:will"
    "|does) \\w+ing|^do i pay tax|^is my ~ (?:_ ){0,3}visible",
)
_OWN_FIGURE = Phrases(
    f"my (?:_ ){{0,3}}(?:{_FIGURE}|balance|{_OWN_RECORD})|{_FIGURE} ~ my|you ~ (?:me|{_INQUIRE})"
    "|left|enough"
)
_FOLLOWS_UP = Phrases(
    f"you (?:tell|let|look|{_INQUIRE})|how (?:much|many) ~ (?:it|that|left)|yet $|when (?:is|will"
    "|does) it",
    f"my (?:_ ){{0,3}}(?:{_FIGURE}|balance) $|the (?:date|amount|total|status) $",
    f"(?:what|when|where|how much) is (?:the )?(?:{_RECORD}|{_STATUS}) $",
    f"(?:is|has|was|did|if) (?:it|that) (?:_ ){{0,2}}(?:{_STATUS}|through|yet)|(?:status|updates?"
    "|going on) (?:of|on|with) (?:it|that)",
    "order has not arrived|not received my (?:order|refund)|i (?:_ ){0,2}spen\\w+ a lot",
)
_PUZZLE = Phrases(r"^(?:if|suppose|say) i (?:have|had|buy) (?:\d+|two|three|four|five|ten)")


def is_about_the_asker(wording: Wording) -> bool:
    # In "I ordered a lamp. Has it shipped?" the story says what the question is about.
    text = wording.direct if _FOLLOWS_UP.occur_in(wording.direct) else wording.asking
    if _PUZZLE.compiled.match(wording.whole):
        return False
    if _LOOKUP.occur_in(text) or any(phrase in text for phrase in _UNSPACED):
        return True
    if wording.asks_how:
        # In "I lost my card, what should I do?" the card is only the background.
        return _FINDING_OUT.occur_in(wording.whole)
    is_general = _GENERAL.occur_in(text) and not _OWN_FIGURE.occur_in(text)
    return _MENTION.occur_in(text) and not (is_general or _ADVICE.occur_in(text))
