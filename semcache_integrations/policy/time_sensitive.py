"""Questions whose answer changes from hour to hour."""

import re

from .wording import PROGRAMMING, Phrases, Wording

_CURRENCY = (
    "((?:us |canadian |australian )?dollar|euro|peso|rupee|ruble|rouble|franc|dinar|dirham|riyal"
    "|lira|bitcoin|yen|yuan|pound|kron[ae]r?|baht|sterling|usd|eur|gbp|jpy|cad|aud|chf|cny|inr"
    "|mxn|btc|eth)s?"
)
_TRADED = (
    "(?:stocks?|shares?|bitcoin|btc|ethereum|eth|crypto|gold|silver|oil|gas|petrol|nasdaq|dow|s p)"
)
_PERIOD = (
    "(?:morning|afternoon|evening|week|weekend|month|quarter"
    "|(?:mon|tues|wednes|thurs|fri|satur|sun)day)"
)

_DATED = Phrases(
    f"tonight(?! show )|tomorrow|(?<!the )next {_PERIOD}|(?:day|week|month|year"
    "|hour)s? from now(?! on )",
    "today|yesterday|last night|right now|at the moment|as of now|at present|these days",
    f"(?<!from )(?:this (?:{_PERIOD}|year|season)|(?<!the )last {_PERIOD})",
    "heute|gestern|hoy|ayer|aujourdhui|demain|oggi|domani|hoje|amanhã|vandaag|сегодня|завтра",
)
_UNSPACED = re.compile("今天|明天|昨天|最新|天气|股价|今日|明日|天気|오늘|날씨")
_HOW_TO_TODAY = Phrases(
    "^(?:how|where) (?:do|can) i (?:get|watch|buy|see) ~ (?:today|tonight|tomorrow) $"
)
_DEPENDS_ON_THE_DAY = Phrases(
    "open|closed|available|on time|coat|jacket|umbrella|wear|will (?:it be|be the)|be like|be safe"
)

_NEWEST = Phrases(
    "latest(?! (?:time|date|i|you|possible|tag) )|newest(?! (?:first|at|to) )|most recent(?!"
    " (?:common|first|at) )|most recently $|breaking news|trending",
    "^(?:what|who|which|any) (?:(?!i |my )_ ){1,6}(?:recently|lately)(?! used )",
)
_NEWS = [
    "upcoming (?:_ )?(?:event|meeting|appointment|game|match|matche|concert|release|movie"
    "|launche)s?",
    "^(?:what|who|where|which|how|is|are|any) (?:_ ){1,8}(?:currently|(?<!by )now $)",
    "(?:recent|any|top|(?:is|in|on|me) the) (?:_ )?(?:news|headlines)",
    "recent (?:developments|changes|updates|announcements|releases|events)",
    "^(?:is|are|has|have|did) (?:(?!i |my )_ ){1,6}(?:out|released|announced|launched|open|over"
    "|started|available) yet $",
    "(?:when|what time|what|who) (?:is|does|are) (?:the|your|our) next (?:_ )?(?:train|bus|flight"
    "|ferry|game|match|holiday|election|release|sale|eclipse|launch|episode|event|opponent)s?",
    "news (?:on|about|from|in)|^(?:_ )?(?:news|headlines) $|what is new (?:in|with)",
    # The adjective, but not in a name such as "current account" or "current directory".
    "(?:(?:is|are|me|know|check) (?:the|my|your|our)|(?:who|what) (?:is|are)|^(?:the)?) ?current"
    " (?!(?:account|directory|working|in|of|through|flow|flowing|that|is|and|at|across|drawn?|to"
    "|density|ratio|assets?|liabilit\\w{1,3}|branch|thread|limit|rating|source|when|from|for|if"
    "|vs) )_",
    "(?:live|real time|realtime) (?:_ )?(?:price|score|rate|result|update|status)s?",
    "what is (?:going on|happening) in (?:the world|the news)",
    "who (?:is winning|is leading|won the (?:game|match) $)",
    "(?:what is|me) the score(?: $| of the| in the)",
    "^(?:is|are) (?:_ ){1,3}(?:down|still open|(?:back|still) up|offline)(?: $| for (?:me|us|all))",
    "^(?:is|are) (?:_ ){1,3}(?:having (?:any )?(?:problems|issues|trouble)|jammed|congested)",
    "^is the (?:_ ){1,2}(?:open|closed) $",
    "(?:who|which _) is (?:top of|leading|ahead in|first in) the",
    "^(?:are there |is there )?any (?:_ )?(?:wildfire|fire|storm|flood|earthquake|accident|closure"
    "|strike|cancellation)s? (?:near|in|on|around|at)",
    r"(?:gate|terminal) (?:_ ){1,2}[a-z]{2}\d{2,4}",
    "^(?:is|are|do you|how many|when will|what is) (?:_ ){0,8}(?:in stock|sold out)",
    "^(?:is|are) (?:the|our) (?:_ ){0,2}(?:build|pipeline|ci|tests|deploy|deployment)"
    " (?:passing|failing|green|red|broken|done|finished|running)",
    "^(?:are there|is there|any|do you have) (?:_ ){0,3}(?:open (?:position|role|job|slot)s"
    "|openings|vacancies|availability|(?:appointment|seat|room|table|ticket|slot)s?"
    " (?:available|left|free))",
    "(?:any|having an|there an) (?:outage|delay)s?(?: $| (?:in|at|on))",
]
_WEATHER = [
    "(?<!cold )(?<!hot )(?<!wet )(?<!bad )(?<!warm )"
    "weather(?! (?:and|vs|patterns?|station|balloon|app|front|system|models?|forecasting) )",
    "(?:the|day|weekly|weekend) forecast|forecast (?:for|in)|^forecast $|wetter|météo|погода",
    "(?:is it|will it|it is going to|it will) (?:be |going to (?:be )?|gonna |supposed to )?"
    "(?:rain|raining|snow|snowing|sunny|cloudy|windy|storm|(?:hot|cold|warm|nice) (?:out|in))",
    "(?:temperature|hot|cold|warm|like|doing|is it) outside|(?:chance of|there any) (?:rain|snow)",
    "how (?:hot|cold|warm|humid) (?:is it|will it be)|(?:need|bring) an umbrella",
    "(?:air quality|pollen (?:count|level)|uv index|snow report|surf report) (?:in|for|at)",
    "what will the (?:_ )?temperatures? be|when (?:will|is) (?:_ ){0,7}(?:rain|snow)",
    "(?:is|are|me) the (?:temperature|humidity|conditions) (?:like )?in"
    "(?! (?:which|a|an|the|celsius|kelvin) )",
]
_CLOCK = [
    "(?:what|which) (?:time|day|date|year|month|hour) (?:_ ){0,3}(?:is it|it is|are we|will it be)",
    "(?:what|what is|me|know|have|got|you|up|check)"
    " the (?:exact |present |local )?(?:time|date|day)"
    "(?: $| is| in(?! (?:which|a|an) ))",
    "what is the day of the week $|^(?:the |local )?time(?: in _(?: _)?)? $",
    "(?:of|is) the (?:date|time) $",
    "(?:date|day|it be) ~ in _ days|in _ days (?:\\. )?what|what will be the (?:date|day) $",
    "how many (?:days|weeks) (?:is it |are |left )?(?:until|till)",
]
_TRAVEL = [
    "(?<!air )(?<!hand )(?<!let )(?<!paid )(?:traffic|gridlock)(?! (?:laws?|lights?|signs?|rules?"
    "|tickets?|engineering|to my) )",
    "(?:roads?|streets?|highway|freeway) (?:_ )?(?:clear|congested|jammed|busy|closed)",
    "how (?:busy|crowded|packed)|the crowds? (?:like|at)|(?:is|are|be|get|pretty|very) (?:busy"
    "|busiest|crowded)",
    "^(?:is|are|will) (?:_ ){1,5}(?:busy|crowded|packed)(?: $| (?:at|around|during|for))",
    "how many people (?:_ ){0,4}(?:be|are) at",
    "(?:the|a|any|much) (?:(?:long|table|typical|average|expected|estimated|current) )?wait"
    "(?: $| (?:at|be|is|like|going|supposed|will|it|i|to|if|times? at))|have to wait (?:at"
    "|for a table)",
    "wait times? (?:at|be|like|for|to get)|check the wait",
    "(?:wait|line|queue) (?:_ ){0,7}(?:table|restaurant|to eat)|(?:be|being|get|getting) seated",
    "(?:how long|what) (?:is|will) the (?:line|queue) (?:at|be)|(?:get|for) a (?:table|seat) at",
    "travel (?:alert|warning|advisor(?:y|ie)|notification)s?",
    "(?:any|an) (?:alert|warning|advisory)s? (?:for|in)",
    r"(?:alerts?|warnings?|advisories|safe|safely|safety|dangerous)"
    r" ~ (?:travel\w{0,5}|visit|go to|fly to)",
    r"(?:travel\w{0,5}|visit|visiting|go to|going to) ~ (?:safe|dangerous|alerts|warnings)",
    r"flight status|(?:status|update|info) (?:of|on|for) (?:_ ){0,3}flight|flight [a-z]{2}\d{2,4}",
    "expect my flight|(?:flight|plane) (?:(?!not )_ ){0,3}(?:on time|delayed|land|landing|board"
    "|boarding|arrive|arriving)",
    "(?:when|what time) (?:_ ){0,7}(?:board|boarding)(?: $| the| my| start| begin)|boarding time",
]
_PRICES = [
    f"{_TRADED} (?:price|quote)s?(?! (?:rise|fall|go|affect) )|trading at",
    f"(?:price|value) of (?:_ ){{0,2}}{_TRADED}",
    f"(?:how|how much|where) is (?:_ ){{0,2}}{_TRADED}(?: $| 500| worth| doing| market| per)",
    "(?:exchange|conversion) rate (?:is )?(?:between|from)"
    "|currency conversion (?:between|for|from)",
    "(?:what is|me|know|check) the exchange rate(?: $| (?:in|with|to|of))"
    "|^(?:_ ){0,3}exchange rate $",
]
_LIVE = Phrases(*_NEWS, *_CLOCK, *_PRICES)
_OUTDOORS = Phrases(*_WEATHER, *_TRAVEL)
# Computers have traffic, waits and busy things too.
_COMPUTING = Phrases(
    "network|web|website|site|https?|tls|tcp|dns|vpn|server|packets?|routed|encrypted|inbound"
    "|outbound|organic|api|data|database|sql|mysql|thread|process|cpu|lock|kubernetes"
)
_CURRENCIES = Phrases(_CURRENCY)
_CONVERSION = Phrases(
    r"how (?:much|many)|rates?|worth|convert|conversion|equals?|one|five|ten|hundred",
    r"\d\w{0,12}|(?:to|in) _ $",
)

_WHETHER = Phrases(
    "^(?:can i (?:change|exchange|switch|pay)|(?:does|do) (?:_ ){1,2}(?:allow|support))"
)

_EXPLANATION = Phrases(
    "^(?:why|explain|what (?:causes|drives|affects|determines)|how (?:does|do|did)(?! \\d))"
    "|what (?:is|are) an?|history of",
    "^what is weather $|on (?:mars|venus|jupiter)|extreme|severe",
    "(?:best|typical|average|usual) (?:_ )?(?:weather|time)",
    "(?:determined|calculated|predicted|measured|made|set) $",
    r"(?:in|during|of) 1\d\d\d|(?:in|during|of) 20[01]\d",
    "^(?:what|when|who|how) (?:_ ){0,2}(?:was|were|did)",
)


def is_time_sensitive(wording: Wording) -> bool:
    if _UNSPACED.search(wording.whole):
        return True
    # "I paid yesterday" tells a story, which stays the same. The question after it is read alone.
    text = wording.direct if _DEPENDS_ON_THE_DAY.occur_in(wording.asking) else wording.asking
    is_dated = _DATED.occur_in(text) or _HOW_TO_TODAY.occur_in(wording.whole)
    return (is_dated and not PROGRAMMING.occur_in(wording.whole)) or _is_live(text)


def _is_live(text: str) -> bool:
    if _NEWEST.occur_in(text):
        return True
    has_topic = (
        _LIVE.occur_in(text)
        or (_OUTDOORS.occur_in(text) and not _COMPUTING.occur_in(text))
        or _converts_currency(text)
    )
    return has_topic and not _EXPLANATION.occur_in(text)


def _converts_currency(text: str) -> bool:
    is_pair = len(set(_CURRENCIES.compiled.findall(text))) > 1
    return is_pair and _CONVERSION.occur_in(text) and not _WHETHER.occur_in(text)
