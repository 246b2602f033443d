"""The small classes of English words: those that models skim over, and those that say nothing."""


def _words(text: str) -> frozenset[str]:
    """An underscore joins the words of a phrase."""
    return frozenset(word.replace("_", " ") for word in text.split())


def _sets(text: str) -> tuple[frozenset[str], ...]:
    return tuple(_words(group) for group in text.split(","))


def _classes(text: str) -> dict[str, str]:
    """Map each word of a class to the class's first."""
    groups = [group.split() for group in text.split(",")]
    return {word: group[0] for group in groups for word in group}


DETERMINERS = _words("a an the this that these those any some my our your his her their its 's")
DEFINITE = DETERMINERS - _words("a an any some that")
NEGATIONS = _words("not no never none nothing nobody neither nor without unable non")
PERSONS = _classes("i me we us myself, you yourself")
OWNERS = _classes(
    "i we my our, you your, they their he his she her someone somebody anyone anybody"
)
PARTICLES = _words("in on up out off down")
MODALS = _classes(
    """can could may might able possible allowed permitted, must need required mandatory compulsory,
    should recommended advised advisable"""
)
TENSES = _classes("past was were did had, future will shall, present is are am do does")
PREPOSITIONS = _words(
    """to into onto from in on at of for about regarding concerning with using via through by than
    as between per"""
)
# Two prepositions can stand for each other when they share a set.
LIKE_PREPOSITIONS = _sets(
    """in on at of for about regarding concerning, to into onto on, in into as, to for as, of by,
    with using via through by in on, to at, with at, from at of, per for in on, with about of, up
    in on"""
)
GRAMMAR = (
    DETERMINERS
    | PREPOSITIONS
    | PERSONS.keys()
    | _words(
        """and or be am is are was were been being do does did done doing have has had having can
        could may might must shall should will would it they them there here what which who whom
        whose when where why how whether if but so then because since also too just while though
        although however he him his she her itself himself herself myself up out something anything
        someone somebody anyone anybody somewhere anywhere"""
    )
)

# Where all else is the same, these can come and go, or stand for each other.
IDLE = DETERMINERS | _words("actually really exactly just please kindly simply also currently")
INTERCHANGEABLE = _classes(
    """is are am, was were, do does, has have, what which, to into onto, with using via by,
    in on at of for about regarding concerning, get obtain receive, find locate, think believe,
    offered available, can could may"""
)
# These say little in a rewording, but whoever adds nothing else means them.
NARROWING = _words("too still yet anymore")
# Nor does anyone put one of these in the place of another, and mean the same.
CONTRASTS = _sets("can will should must, if while because although, i he she they, me you him them")

# Words that carry a request without narrowing it, as lemmas. Adding one makes no new question.
FRAMING = _words(
    """able actually advise allow appear ask assist attempt available believe capable come confuse
    curious define describe exactly exist explain find get give go gonna guess happen help hi hello
    inquire involve kindly know let like locate look make mean need notice obtain offer ok okay
    perform permit please possible properly provide really receive require say see seem show simply
    still suppose sure take tell consider currently anymore inform mind thank thanks think try
    understand use wanna want wish wonder yet"""
)
# These frame in "the steps to" and "what kind of", and are subjects in "kill a process".
FRAMING_NOUNS = _words(
    """advice assistance command definition detail explanation idea info information instruction
    kind list name meaning method option procedure process purpose question reason sort step thing
    type way"""
)

NAMED_TIMES = _words(
    """monday tuesday wednesday thursday friday saturday sunday january february march april june
    july august september october november december spring summer autumn fall winter"""
)
# A question with one of these is another question without it.
DECISIVE = NAMED_TIMES | _words(
    """before after until only except unless both either least most maximum minimum above below
    first last next previous former always sometimes again other outside within near off all every
    each half double twice weekend weekday morning afternoon evening night till max
    more_than less_than at_least at_most"""
)

# Each asks about another side of one topic: what it is, what causes it, how to fix it.
ASPECTS = _words("cause fix prevent avoid symptom treat risk benefit example alternative history")

# Two words in one set are opposed, unless synonyms.txt has them on one line.
ALTERNATIVES = _sets(
    """millisecond second minute hour day week month quarter year, hourly daily weekly monthly
    quarterly annual yearly, before after during, above below, over under, first last next, maximum
    minimum max min, most least at_most at_least more_than less_than, milligram microgram gram
    kilogram pound ounce ton, milliliter liter gallon cup, millimeter centimeter meter kilometer
    mile inch foot yard, dollar euro pound yen rupee percent, enable disable activate deactivate
    turn_on turn_off switch_on switch_off, increase decrease, add delete remove, start stop pause
    resume, open close, buy sell rent, send receive, import export, yes no, upload download,
    deposit withdraw, lend borrow, login logout register log_in log_out sign_in sign_out sign_up,
    push pull, read write, accept reject, allow block deny, inbound outbound, internal external,
    public private, old new, more less, high low, large small, long short, fast slow, early late,
    cheap expensive, easy hard, good bad, hot cold, left right, front back rear, top bottom, upper
    lower, north south east west, ascending descending, arrive depart, win lose, male female, man
    woman, adult child, local remote, domestic international, credit debit, physical virtual, gross
    net, employer employee, manual automatic, temporary permanent, online offline, upgrade
    downgrade, backup back_up restore, encrypt decrypt, encode decode, input output, client server,
    true false, same different, show hide, few a_few, little a_little"""
)
OPPOSITE_FRAMING = _sets("give get, give take, give receive, offer get, offer take, still yet")
# The cost of X is what X costs, but the cause of X is not what X causes.
AGENTS = _words("cause trigger source cure support control supply host")
NEGATING_PREFIXES = _words("un dis de in im il ir non anti mis re pre")
