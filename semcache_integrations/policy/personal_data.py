"""Email addresses, and phone, card, account and identity numbers.

A pattern finds what has the right shape, and `phonenumbers` or `python-stdnum` confirms it. They
are imported on first need, since most text has no such number.
"""

import re
from collections.abc import Iterable, Iterator
from importlib import import_module

from .characters import plain

# Each check costs up to a millisecond. Text with more look-alikes than this is refused unread.
_MOST_CHECKS = 200

_DOMAIN = re.compile(r"@(?:[\w-]{1,63}+\.){1,8}(?:[A-Za-z]{2,24}|[^\W\d_]{2,24})")
# Latin letters first: in Chinese, no space parts an address from the words around it.
_MAILBOX = re.compile(r"[0-9A-Za-zÀ-ɏ_.+%'-]{1,64}|\w{1,64}")
_URL_LOGIN = re.compile(r"://[^\s/]*+$")
_NOT_A_DOMAIN = re.compile(r"@\dx\.|\.(?:service|socket|timer|png|jpe?g|svg|js|json|css)$")

_START, _END = r"(?<![\w+])(?<![\w][.-])", r"(?![\w]|[.-]\d)"
_NUMBER = re.compile(r"\d(?:[ ()./-]{0,3}\d){5}", re.ASCII)
_CHECKSUMMED = {
    module: re.compile(_START + shape + _END, re.ASCII)
    for module, shape in {
        "luhn": r"(?:(?:2[2-7]|[3-6]\d)\d\d(?:[ .-]{0,2}\d{4}){3}(?:\d{3})?"
        r"|3\d{3}[ -]?\d{6}[ -]?\d{4,5})",
        "br.cpf": r"\d{3}\.\d{3}\.\d{3}-\d\d",
        "cn.ric": r"[1-8]\d{5}(?:19|20)\d{9}[\dX]",
        "es.dni": r"\d{8}-?[A-Z]",
        "in_.aadhaar": r"[2-9]\d{3} \d{4} \d{4}(?! \d)",
    }.items()
}
_IBAN = re.compile(
    r"\b(?![\dA-F]{32})[A-Z]{2}\d\d(?=[ A-Z]{0,6}\d)(?: ?[A-Z\d]){11,30}\b",
    re.ASCII | re.IGNORECASE,
)
_SSN = re.compile(_START + r"\d{3}-\d\d-\d{4}" + _END, re.ASCII)
_LABELLED = re.compile(
    r"""(?<![a-z])(?:acc(?:oun)?t|a/c|card|routing|iban|sort[ _]code|passport|ssn|social[ _]security
        |national[ _](?:insurance|id)|driv[a-z']{2,4}[ _]licen[cs]e|tax(?:payer)?[ _]id|nhs|medicare
        |(?:member(?:ship)?|policy|customer|patient|id)(?=[ _]?(?:number|no\b))|konto(?:nummer)?)
    (?:[ _]?(?:number|num|no|nr)\b)?(?:\ (?:is|was))?["'*:=#. ]{0,6}
    (?:(?-i:[A-Z]{1,4}[ -]?)|[a-z]{1,2})?
    (?!\d{4}-\d\d-\d\d(?!\d)|\d\d-\d\d-\d{4}|(?:19|20)\d\d-\d{4}(?![\d-]))  # dates
    \d(?:[ -]?\d){5}""",
    re.VERBOSE | re.ASCII | re.IGNORECASE,
)

_DIALLED = re.compile(_START + r"\+?\(?\d(?:[ ().-]{0,2}\d){6,16}(?!\w|[./:-]\w)", re.ASCII)
_NORTH_AMERICAN = re.compile(
    _START
    + r"(?:\+?1[ .-]?)?(?:\(\d{3}\)[ -]?\d{3}[ .-]?|\d{3}-\d{3}-|\d{3}\.\d{3}\.)\d{4}"
    + _END,
    re.ASCII,
)
_NOT_DIALLED = re.compile(
    r"\d{4}-\d\d-\d\d|\d\d[.-]\d\d[.-]\d{4}|\d{4} ?- ?\d{4}$|\d+\.\d+$|\d+(?:\.\d{1,3}){3}$"
)
# Lists of small numbers, such as 0 1 2 3 5 8 13 21, would often be valid somewhere.
_MAY_BE_DIALLED = re.compile(r"\(?(?:\+|0\d)|\d{3} \d{3} \d{4}$")
_PHONE_WORD = re.compile(
    r"(?:phone|(?<![a-z])(?:tel|telefon|teléfono|mobile|cell|fax|whatsapp|sms|call|dial|hotline"
    r"|(?:text|reach|ring|contact) (?:me|us|him|her|them)|(?:my|his|her|our|contact) number)"
    r"(?![a-z])|电话|手机|電話)[^\d\n(]{0,20}$",
    re.IGNORECASE,
)
# Countries whose national numbers start with 0. Germany is left out: nearly any digits are valid.
_TRUNK_REGIONS = ("GB", "FR", "IN", "AU", "JP", "NL")


def has_personal_data(text: str, public: Iterable[str] = ()) -> bool:
    """Whether the text holds any, apart from the contact addresses that `public` gives too."""
    contacts = set(_emails(text))
    if _NUMBER.search(text):
        if _has_private_number(text):
            return True
        contacts.update(_phones(text))
    for source in public if contacts else ():
        source = plain(source)
        contacts.difference_update(_emails(source))
        contacts.difference_update(_published_lines(source))
    return bool(contacts)


def _emails(text: str) -> Iterator[str]:
    for domain in _DOMAIN.finditer(text):
        before = text[max(0, domain.start() - 96) : domain.start()]
        backwards = _MAILBOX.match(before[::-1])
        if not backwards or _NOT_A_DOMAIN.search(domain[0]):
            continue
        mailbox = backwards[0][::-1].lstrip("'._-")
        if mailbox not in ("", "git") and not _URL_LOGIN.search(before):
            yield (mailbox + domain[0]).lower()


def _has_private_number(text: str) -> bool:
    if _SSN.search(text) or _LABELLED.search(text):
        return True
    for checks, (module, number) in enumerate(_checksummed(text)):
        # An IBAN's national check refuses the banks that stdnum has not heard of.
        options = {"check_country": False} if module == "iban" else {}
        if checks > _MOST_CHECKS or import_module(f"stdnum.{module}").is_valid(number, **options):
            return True
    return False


def _checksummed(text: str) -> Iterator[tuple[str, str]]:
    for module, shape in _CHECKSUMMED.items():
        for found in shape.finditer(text):
            yield module, re.sub(r"[ .-]", "", found[0])
    for found in _IBAN.finditer(text):
        # The shape can run on into the words that follow.
        groups = found[0].split()
        for count in range(len(groups), 0, -1):
            if len(number := "".join(groups[:count])) >= 15:
                yield "iban", number


def _phones(text: str) -> Iterator[str]:
    yield from map(_line, _NORTH_AMERICAN.findall(text))
    doubtful = []
    for found in _DIALLED.finditer(text):
        number = found[0]
        if _NOT_DIALLED.match(number) or _NORTH_AMERICAN.search(number):
            continue
        if _PHONE_WORD.search(text, max(0, found.start() - 36), found.start()):
            yield _line(number)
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
            for region in (_TRUNK_REGIONS if number.lstrip("(")[0] == "0" else ("US",))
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
