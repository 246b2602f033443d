"""Commands. A cached "Done!" would say that something happened when it did not."""

from .wording import Wording, phrases

_OPENING = (
    "^(?:(?:hey|hi|ok|okay|now|then|and|yes) )?"
    "(?:(?:can|could|will|would) you |i (?:need|want|would like) you to |let us )?(?:go ahead and )?"
)
_OBJECT = r"(?:an?|the|my|our|me|us|him|her|them|it|this|that|these|all|some|another|dollars|euros|gbp|\d\w{0,12})"
_DEALING = "(?:send|book|transfer|wire|pay|buy|sell|reserve|order|cancel|schedule|reschedule|rent)"
_KEPT = (
    "(?:alarm|timer|reminder|calendar|playlist|cart|(?:to do|todo|shopping|grocery|my) list"
    "|reservation|appointment|meeting|booking|ticket|volume|thermostat|lights?)s?"
)

_COMMAND = phrases(
    _OPENING
    + "(?:"
    + "|".join(
        [
            # Many are nouns too ("book recommendations", "transfer learning"), so an object follows.
            f"(?:{_DEALING}|email|text|message|call|phone|dial|ring|forward|refund|charge|withdraw"
            "|deposit|purchase|submit|post|publish|deploy|restart|reboot|approve|invite|notify|alert"
            f"|inform|play|delete|ship) {_OBJECT}",
            "(?:send|cancel|reschedule|unsubscribe|redial|notify|pay|buy|sell|reserve) (?!vs|or|and|per|as|gap|culture|bank|ratio)_",
            "(?:transfer|wire|move|withdraw|deposit) (?:money|funds|cash|_ (?:_ )?dollars)",
            "(?:book|order|schedule) (?:_ ){1,3}(?:for (?:me|us|two|\\d_?)|at \\d_?|on _day|from)".replace("\\d_?", "\\d\\w{0,4}").replace("_day", "\\w{3,6}day"),
            "(?:text|email|call|message) (?:_ ){1,2}(?:and (?:tell|ask|say|let)|saying|that|now|for me)",
            "(?:call|text|email) (?:mom|mum|dad)|remind me (?:to|at|in|about)|wake me|sign me up|log me out",
            "(?:close|freeze|block|lock|unlock|unblock|deactivate|suspend|terminate|renew|upgrade"
            "|downgrade|share|move|remove|erase|wipe|pause|stop|connect|disconnect|pair|sync) (?:_ )?my",
            "(?:change|update|set|switch) my (?:_ ){1,3}to|(?:put|place) an? (?:hold|block|freeze|stop|order)",
            "(?:add|put|remove|take|set|create|make|start|clear|delete|erase|update|open|file|raise"
            f"|lower|increase|decrease|turn|dim|change|get) (?:_ ){{0,7}}{_KEPT}",
            "(?:turn|switch) (?:on|off|up|down) (?:the|my)|skip (?:this|to the next|the) (?:song|track)",
            "(?:tell|let) (?:my|him|her|them) (?:_ ){0,2}(?:know|that|i)",
        ]
    )
    + ")",
    # A wish is a command once it names an amount, a date or a person.
    f"i (?:want|need|would like) to {_DEALING} (?:_ ){{0,6}}(?:dollars|euros|\\d\\w{{0,12}}|to my)",
    "i (?:want|need|would like) to (?:book|reserve|schedule|reschedule|cancel (?:my|the|our))",
    "i (?:want|need|would like) (?:an?|to (?:make|set) an?) (?:_ ){0,2}(?:alarm|timer|reservation|taxi|ride)",
)
# A search for a recipe reads like a command, and some commands only ask for words.
_ONLY_WORDS = phrases(
    "(?:in|using|with|from) (?:python|javascript|typescript|java|sql|excel|bash|php|ruby|git|curl|linux)",
    "^(?:order|call) (?:_ ){1,6}(?:by|alphabetically|ascending|descending|from _ to)",
    "(?:me|us) (?:an?|the|some) (?:_ )?(?:list|example|summary|explanation|overview|steps|recipe)s?",
    "(?:agenda|template|checklist)|play (?:the role|devil)",
)


def has_side_effect(wording: Wording) -> bool:
    return bool(_COMMAND.search(wording.direct)) and not _ONLY_WORDS.search(wording.direct)
