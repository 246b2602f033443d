"""Questions whose answer changes from hour to hour."""

import re

from .wording import Wording, phrases

_CURRENCY = (
    "(?:(?:dollar|euro|peso|rupee|ruble|rouble|franc|dinar|dirham|riyal|lira|bitcoin)s?|yen|yuan"
    "|kron[ae]r?|rand|baht|sterling|usd|eur|gbp|jpy|cad|aud|chf|cny|inr|mxn|btc|eth)"
)
_TRADED = (
    "(?:stocks?|shares?|bitcoin|btc|ethereum|eth|crypto|gold|silver|oil|gas|petrol|nasdaq|dow|s p)"
)
_PERIOD = "(?:morning|afternoon|evening|week|weekend|month|quarter|year|season)"

_RELATIVE_TIME = phrases(
    "today|tonight|tomorrow|yesterday|last night|right now|at the moment|as of now|at present",
    f"(?:this|next|(?<!the )last) (?:{_PERIOD}|(?:mon|tues|wednes|thurs|fri|satur|sun)day)",
    "(?:days?|weeks?|months?|years?|hours?) from now|these days|nowadays",
    "heute|gestern|hoy|ayer|aujourdhui|demain|oggi|domani|hoje|amanhã|vandaag|сегодня|завтра",
)
_LIVE = phrases(
    "latest(?! (?:time|date|i|possible) )|newest|most recent|breaking news|trending|upcoming",
    "^(?:what|who|where|which|how|is|are|any) (?:_ ){0,8}(?:currently|(?<!by )now $)",
    "(?:recent|any|the|top) (?:_ )?(?:news|headlines)(?! (?:media|industry|agency|feed))",
    "news (?:on|about|from|in)|^(?:news|headlines) $|what is new (?:in|with)|recent developments",
    "(?:the|who is|what is|^) ?current (?!account|director|working|in |of |through|flow|that|is "
    "|and |at |across|draw|densit|ratio|asset|liabilit|branch|user|thread|row|line|file|page|url"
    "|limit|rating|source|to |when|from|for |\\.)_",
    "live (?:_ )?(?:price|score|rate|result|update|traffic|status)s?",
    "weather (?:like|in|for|at|on|be|going|forecast|report|conditions|outside|near|there|here)",
    "(?:the|^) ?(?:_ )?(?:weather|forecast) $|the forecast (?:for|in|like)|wetter|météo|погода",
    "(?:is|will) it (?:be |going to |going to be |gonna |supposed to )?"
    "(?:rain|raining|snow|snowing|sunny|cloudy|windy|storm|(?:hot|cold|warm|nice) (?:out|in))",
    "(?:temperature|hot|cold|warm|like|doing) (?:is it )?outside|chance of (?:rain|snow)",
    "how (?:hot|cold|warm|humid) (?:is it|will it be)|air quality in|need an umbrella",
    "(?:what is|me|how is) the (?:temperature|humidity) (?:in|at|for)(?! (?:which|a|an|the|baking|cooking) )",
    "(?:what|which) (?:time|day|date|year|month) (?:of the _ )?(?:is it|it is|are we|will it be)",
    "(?:what is|me|know|have|got|you) the (?:time|date|day) (?:$|in(?! (?:which|a|an) ))".replace(" (?:$|in", "(?: $| in"),
    "(?:date|day) ~ in _ days|in _ days (?:\\. )?what|(?:days|weeks|long) (?:is it |left )?(?:until|till) (?!i |my |the |it )_",
    "traffic (?:like|report|conditions|going|be|bad|heavy|light|near|jams? on|on (?:the (?:way|route|road|highway|freeway)|my))",
    "(?:how is|what is|me|about|any|check|is there|there be|how bad is|is) (?:the |much |_ )?traffic (?:$|(?:in|on|at|to|from|around|downtown))".replace(" (?:$|", "(?: $| "),
    "how (?:busy|crowded)|(?:is|be) (?:_ ){0,4}(?:busy|crowded|packed) (?:at|around)",
    "(?:how long|what) (?:is|will) the (?:wait|line|queue)|(?:of a|the) wait (?:at|be|time at)|wait time at",
    "travel (?:alert|warning|advisor(?:y|ie))s?|(?:alert|warning|advisorie)s? for travel\\w{0,5}",
    "safe to (?:travel|visit|go) to|flight status|status (?:of|on|for) (?:_ ){0,3}flight",
    "flight (?:_ ){0,3}(?:on time|delayed|land|landing|board|boarding|arrive|arriving)",
    "who (?:is winning|won the (?:game|match) $)|(?:what is|me) the score(?: $| of the| in the)",
    "^(?:is|are) (?:_ ){1,3}(?:down|in stock|sold out|still open) $|(?:any|an) outages? (?:in|at)",
    f"{_TRADED} (?:price|quote)s?(?! (?:in \\d|during|rise|fall|go|affect))|trading at",
    f"(?:price|value) of (?:_ ){{0,2}}{_TRADED}(?! (?:in \\d|during))",
    f"how (?:much )?is (?:_ ){{0,2}}{_TRADED}(?: $| worth| doing| market)",
    "(?:what is|what are|me|know|check) the (?:exchange|conversion) rates?(?: $| for| between| from| of| to)",
    f"({_CURRENCY}) (?:_ ){{0,6}}(?:to|in|into|for|and|is|equals?|per|vs|versus|against|with) (?:_ ){{0,3}}(?!\\1){_CURRENCY}",
)
# "I paid yesterday" tells a story. It is the question after it that may be live.
_STORY = re.compile(
    r" \. (?:\w++ ){0,2}(?:i|we|my) (?!want|need|would|wonder|am (?:looking|wondering))(?:\w++ )*+(?=\.)"
)
_EXPLANATION = phrases(
    "^(?:why|explain|what causes|how (?:does|do|did))|what (?:is|are) an?|history of",
    r"(?:in|during|of) (?:1\d|20)\d\d|^(?:what|when|who|how) (?:_ ){0,2}(?:was|were|did)",
)
_PROGRAMMING = phrases(
    "(?:in|using|with) (?:python|javascript|typescript|java|sql|excel|bash|php|ruby|pandas|git)"
)
_UNSPACED = re.compile("今天|明天|昨天|最新|天气|股价|今日|明日|天気|오늘|날씨")


def is_time_sensitive(wording: Wording) -> bool:
    whole = wording.whole
    if _RELATIVE_TIME.search(whole) and not _PROGRAMMING.search(whole):
        return bool(_RELATIVE_TIME.search(_STORY.sub("", whole)) or _LIVE.search(wording.direct))
    if _LIVE.search(wording.direct):
        return not _EXPLANATION.search(whole)
    return bool(_UNSPACED.search(whole))
