"""Email addresses; phone, card, account and identity numbers; a stated home or date of birth.

A pattern finds what has the right shape, and a checksum or `phonenumbers` confirms it. That is
imported on first need, since most text has no such number.
"""

import re
from collections.abc import Iterable, Iterator

from .checksums import END, START, has_checked_number
from .stored_text import unescaped

# Each check costs up to a millisecond. Text with more look-alikes than this is refused unread.
_MOST_CHECKS = 200

_DOMAIN = re.compile(r"@(?:[\w-]{1,63}+\.){1,8}(?:[A-Za-z]{2,24}|[^\W\d_]{2,24})")
# Latin letters first: in Chinese, no space parts an address from the words around it.
_MAILBOX = re.compile(r"[0-9A-Za-zÀ-ɏ_.+%'-]{1,64}|\w{1,64}")
_URL_LOGIN = re.compile(r"://[^\s/]*+$")
_NOT_A_DOMAIN = re.compile(r"@\dx\.|\.(?:service|socket|timer|png|jpe?g|svg|js|json|css)$")

# As people write an address to get it past a filter, or as speech recognition does.
_SPELLED_AT = re.compile(
    r"(?<=\w)(?: ?[\[({<]at[\])}>] ?(?=\w)| @ ?(?=[\w-]{1,63}+\.(?:com|org|net|edu|co)\b)"
    r"|@ (?=[\w-]{1,63}+\.(?:com|org|net|edu|co)\b)| at (?=[\w-]{1,63}+ dot \w)"
    r"|(?<! in)(?<! up) at (?=(?:gmail|hotmail|outlook|yahoo|icloud|protonmail)\.co))",
    re.IGNORECASE,
)
_SPELLED_DOT = re.compile(r" ?[\[({<]dot[\])}>] ?| dot ", re.IGNORECASE)
_STATED = re.compile(
    r"""\b(?:(?:(?:my|your|his|her)\ (?:date\ of\ birth|birth\ ?date|birthday)|i\ was\ born|dob
        |(?:date[ _]of[ _]birth|birth_?date)(?=["*]{0,2}:))
        (?:\ is|\ on)?[ :"*]{1,5}(?:\d{1,4}[./-]\d\d?[./-]\d\d|[\w ,]{5,24}?\ (?:19|20)\d\d\b)
      | (?:(?:i|we|you)\ live\ at|(?:deliver|ship|send|mail|mov)[a-z]{0,4}\ (?:it\ )?to
        (?=\ \d{1,5}\ (?:\w{1,16}\ ){1,3}(?:street|st|road|rd|avenue|ave|lane|drive|way)\b)
        |(?:my|your|his|her)\ (?:(?!ip|mac)[a-z]{1,10}\ )?address
        (?:\ on\ file)?(?:\ is|\ to|:))
        [ :*]{1,4}\d{1,5}[a-z]?,?\ (?!bit|byte|char)[a-z]{1,20}\ [a-z])""",
    re.VERBOSE | re.IGNORECASE,
)

_DIGIT = re.compile("[0-9]")
_NUMBER = re.compile(r"\d(?:[ ()./-]{0,3}\d){5}", re.ASCII)
# Shapes that need no checksum: US, British, Indian, Brazilian and Chinese ids, and a mistyped card.
_UNMISTAKABLE = re.compile(
    START + r"(?:\d{3}-\d\d-\d{4}|(?<!\d )\d{3} \d\d \d{4}(?! \d)|[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]"
    r"|[A-Z]{3}P[A-Z]\d{4}[A-Z]|\d{3}\.\d{3}\.\d{3}-\d\d"
    r"|[1-8]\d{5}(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d{4}[\dX]"
    r"|(?<!\d )[45]\d{3}(?:[ -](?!\d\d00)\d{4}){3}(?! \d{4}))" + END,
    re.ASCII,
)
_LABEL = r"""(?:acc(?:oun)?t|a/c|card|routing|iban|sort[ _]code|passport|ssn|social(?:[ _]security)?
    |national[ _](?:insurance|id)|driv[a-z']{2,4}[ _]licen[cs]e|tax(?:payer)?[ _]id|nhs
    |medica(?:re|id)|mrn|ein|itin|tin|(?-i:SIN)|nino|aadhaa?r|cpf|bsb|visa|mastercard|amex|checking|savings
    |(?:member(?:ship)?|policy|customer|patient|employee|student|insurance|subscriber|licen[cs]e
        |medical[ _]record|tax[ _]file|id)(?=[ _]?(?:number|no\b|id\b|\#))|konto(?:nummer)?)"""
_LABELLED = re.compile(
    rf"(?<![a-z]){_LABEL}"
    r"""(?:[ _]?(?:number|num|no|nr|id)\b\.?(?:,?(?:\ [a-z']{1,12}){1,5}?(?=\ is|:|\ \d))?)?
    (?:\ (?:is|was))?["'`*:=#.,|(\s-]{0,8}
    (?:(?-i:[A-Z]{1,4}[ -]?)|[a-z]{1,2})?
    (?!\d{4}-\d\d-\d\d(?!\d)|\d\d-\d\d-\d{4}|(?:19|20)\d\d-\d{4}(?![\d-]))  # dates
    (?:\d(?:[ -]?\d){5}
      | (?-i:(?=(?:[A-Z-]{0,6}\d){4})(?=[\d-]{0,8}[A-Z])[A-Z\d-]{9,20}\b))
    | \d{4}\ is\ (?:my|your|his|her|our)\ (?:[a-z]{1,12}\ )?"""
    rf"(?:{_LABEL}|phone|mobile|cell|number)",
    re.VERBOSE | re.ASCII | re.IGNORECASE,
)

_DIALLED = re.compile(START + r"\+?\(?\d(?:[ ().-]{0,2}\d){6,16}(?!\w|[./:-]\w)", re.ASCII)
_NORTH_AMERICAN = re.compile(
    START + r"(?:\+?1[ .-]?)?(?:\(\d{3}\)[ -]?\d{3}[ .-]?|\d{3}-\d{3}-|\d{3}\.\d{3}\.)\d{4}" + END,
    re.ASCII,
)
_NOT_DIALLED = re.compile(
    r"\d{4}-\d\d-\d\d|\d\d[.-]\d\d[.-]\d{4}|\d{4} ?- ?\d{4}$|\d+\.\d+$|\d+(?:\.\d{1,3}){3}$"
)
# Lists of small numbers, such as 0 1 2 3 5 8 13 21, would often be valid somewhere.
_MAY_BE_DIALLED = re.compile(
    r"\(?(?:\+|0\d)|(?!2147483|4294967|\d+0000$)(?:1 )?[2-9]\d\d[ -]?\d{3}[ -]?\d{4}$"
    r"|[6-9]\d{4} \d{5}$"
)
_NAMES_A_CODE = re.compile(
    r"(?:#|[$€£=/] ?|(?:order|invoice|ticket|tracking|reference|sku|isbn|upc|part|model|serial"
    r"|error|code|seed|id)(?: number| no\.?)?(?: is|:)? )$",
    re.IGNORECASE,
)
_PHONE_WORD = re.compile(
    r"(?:phone|(?<![a-z])(?:tel|telefon|teléfono|mobile|cell|fax|whatsapp|sms|call|dial|hotline"
    r"|(?:text|reach|ring|contact) (?:me|us|him|her|them)|(?:my|his|her|our|contact) number)"
    r"(?![a-z])|电话|手机|電話)[^\d\n(]{0,20}$",
    re.IGNORECASE,
)
# Countries whose national numbers start with 0. Germany is left out: nearly any digits are valid.
_TRUNK_REGIONS = ("GB", "FR", "IN", "AU", "JP", "NL")
_GERMAN_MOBILE = re.compile(r"01[5-7]\d[ /-]")


def has_personal_data(text: str, public: Iterable[str] = ()) -> bool:
    """Whether the text holds any, apart from the contact addresses that `public` gives too."""
    if _DIGIT.search(text) and any(p.search(text) for p in (_STATED, _UNMISTAKABLE, _LABELLED)):
        return True
    contacts = set(_emails(text))
    if _NUMBER.search(text):
        if has_checked_number(text):
            return True
        contacts.update(_phones(text))
    for source in public if contacts else ():
        source = unescaped(source)
        contacts.difference_update(_emails(source))
        contacts.difference_update(_published_lines(source))
    return bool(contacts)


def _emails(text: str) -> Iterator[str]:
    text, spelled = _SPELLED_AT.subn("@", text)
    if spelled:
        text = _SPELLED_DOT.sub(".", text)
    for domain in _DOMAIN.finditer(text):
        before = text[max(0, domain.start() - 96) : domain.start()]
        backwards = _MAILBOX.match(before[::-1])
        if not backwards or _NOT_A_DOMAIN.search(domain[0]):
            continue
        mailbox = backwards[0][::-1].lstrip("'._-")
        if mailbox not in ("", "git") and not _URL_LOGIN.search(before):
            yield (mailbox + domain[0]).lower()


def _phones(text: str) -> Iterator[str]:
    yield from map(_line, _NORTH_AMERICAN.findall(text))
    doubtful = []
    for found in _DIALLED.finditer(text):
        number = found[0]
        if _NOT_DIALLED.match(number) or _NORTH_AMERICAN.search(number):
            continue
        before = text, max(0, found.start() - 36), found.start()
        if _PHONE_WORD.search(*before) or _GERMAN_MOBILE.match(number):
            yield _line(number)
        elif number.isdigit() and _NAMES_A_CODE.search(*before):
            continue
        elif _MAY_BE_DIALLED.match(number) and number.strip("01 "):
            doubtful.append(number)
    yield from map(_line, filter(_can_be_dialled, doubtful[:_MOST_CHECKS]))
    yield from map(_line, doubtful[_MOST_CHECKS:])


def _can_be_dialled(number: str) -> bool:
    import phonenumbers

    if "+" in number:
        return phonenumbers.is_possible_number_string(number, "ZZ")  # no default region
    try:
        return len(_digits(number)) >= 10 and any(
            phonenumbers.is_valid_number(phonenumbers.parse(number, region))
            for region in (_TRUNK_REGIONS if number.lstrip("(")[0] == "0" else ("US", "IN"))
        )
    except phonenumbers.NumberParseException:
        return False


def _published_lines(source: str) -> Iterator[str]:
    # Opening hours or another number may follow with only a space between.
    for run in re.findall(r"\d(?:[ ().-]{0,2}\d){6,40}", source):
        digits = ""
        for group in re.findall(r"\d+", run):
            digits += group
            yield from (digits[-length:] for length in (7, 8, 9))


def _line(number: str) -> str:
    """The digits that stay the same with or without a country code."""
    return _digits(number)[-9:]


def _digits(number: str) -> str:
    return "".join(filter(str.isdigit, number))
