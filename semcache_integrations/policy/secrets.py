"""Keys, tokens and passwords.

Every repeat in these patterns is bounded, or starts at the edge of a word and never gives back, so
a search takes linear time.
"""

import re

_ISSUED = re.compile(
    r"""(?<![A-Za-z0-9_-])(?:
        sk-(?=[\w-]{0,60}?(?:\d|[A-Za-z]{16}))[\w-]{12}     # OpenAI, Anthropic and their imitators
      | (?:[sr]k_(?:live|test)|whsec|gh[pousr]|github_pat|gsk|hf|r8|npm|lsv2_[ps][tk]|shp[a-z]{2}
          |do[opr]_v1|pcsk)_(?=[A-Za-z]{0,15}\d|[A-Za-z]{20})[A-Za-z0-9]{10}
      | (?:gl(?:pat|dt|rt|cbt)|xox[a-z]|xapp|xai|pplx|nvapi|tvly|sq0csp|GOCSPX|pypi)
          -(?=[\w-]{0,30}?(?:\d|[A-Za-z]{16}))[\w-]{14}
      | A[KS]IA[A-Z0-9]{16}                                 # AWS
      | AIza[\w-]{30} | ya29\.[\w-]{20}                     # Google
      | SG\.[\w-]{16,32}\.[\w-]{16}                         # SendGrid
      | SK[0-9a-f]{32} | key-[0-9a-f]{32} | dapi[0-9a-f]{32}  # Twilio, Mailgun, Databricks
      | [0-9a-f]{32}-us\d                                   # Mailchimp
      | \d{8,10}:AA[\w-]{30}                                # Telegram
      | eyJ[\w-]{8,}+\.[\w-]{8}                             # JSON Web Token
      | hooks\.slack\.com/services/T\w{6,12}/B
      | [A-Z0-9]{2,20}+(?:_[A-Z0-9]{2,20}){0,4}?_KEY\ ?[=:]\ ?["']?  # in the environment
          (?=[A-Za-z]{0,15}\d)[A-Za-z0-9]{16}
      | sig=[\w%+/]{32}                                     # a signed URL
      | PRIVATE\ KEY(?:\ BLOCK)?-
    )""",
    re.VERBOSE | re.ASCII,
)
_IN_URL = re.compile(r"://[^\s:/@]{0,64}+:([^\s/@]{1,256}+)@")
_LABEL = re.compile(
    r"pass(?:w(?:or)?[dt]|phrase|code)|pwd|secret|token|key|bearer|(?<=: )basic|credential|pin"
    r"|cv[vc]|otp|code|contraseña|mot de passe|密码"
)
_VALUE = re.compile(
    r"""s?["'*`]{0,3}(?:[ _](?:number|code))?(?:\ (?:for|on|of)(?:\ [\w.'-]{1,20}){1,4}?(?=\ is))?
    (?P<link>[ \t]{0,8}(?:=>|:=|[:=是])|\ (?:is|was|to|ist|es|est)\b:?|(?=\ ))
    [ \t*]{0,8}(?P<quote>["'`]?)(?P<value>[^\s"'`]{3,64}+)(?P<end>["'`]?[ ]?(?:\n|$))?""",
    re.VERBOSE,
)
_PLACEHOLDER = re.compile(
    r"your|xxx|\*\*\*|…|^[<{\[(%/~=]|^\$(?:[{(]|[a-z_]+$)|placeholder|redacted|changeme|[_-]here$"
    r"|^(?:my|new|old|the|db|user|admin)?[_-]?(?:pass(?:word|wd)?|pwd|pw|secret|token)$",
    re.IGNORECASE,
)
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[]|[A-Za-z_]+(?:[._][A-Za-z]+\d{0,3})+$|https?:")
_MEASURE = re.compile(
    r"[\d.,+/#-]+(?:char|digit|bit|byte|letter|word|day|hour|min|$)|(?:sha|aes|base|oauth)-?\d"
    r"|[a-z]+\d+-[a-z]+$"
)
# What people say of a password, as against the password itself.
_DESCRIPTION = re.compile(
    r"(?:.*(?:ed|ing|ble|ive|ful|less|ent|ant|ary|ory|al|ly|en|ure)|(?:in)?(?:correct|valid)|wrong"
    r"|weak|strong|short|long|lost|safe|unsafe|blank|empty|old|new|bad|good|fine|okay|right|gone"
    r"|reset|unknown|none|null|true|false|.*str|string|text|bytes|varchar|here|there|this|that)"
)
_OF_A_SECRET = re.compile(
    r"(?:api|access|secret|private|auth|account|licen[cs]e|subscription|signing|encryption|app|my"
    r"|master|client|ssh|the|this)[ _-]?$"
)
_STATES_A_FACT = re.compile(r"(?<!sure )(?<!if )(?<!when )(?<!that )(?:my|the) ")
_OF_A_CODE = re.compile(r"(?:security|verification|one.time|2fa|mfa|recovery|backup|access) $")

_LONG_WORD = re.compile(r"(?<![A-Za-z0-9+])[A-Za-z0-9+]{16,}+")
_PIECE = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]+|[a-z]+|\d+")
_NAMES_AN_ID = re.compile(
    r"(?:id|hash|sha\d*|digest|checksum|signature|base64)"
    r"""["']?[ :=,-]{1,3}["']?(?:[a-z]+[_-])?$""",
    re.IGNORECASE,
)


def has_secret(text: str) -> bool:
    """Whether the text holds a value that its shape or its label shows to be a secret."""
    return (
        any("your" not in found[0].lower() for found in _ISSUED.finditer(text))
        or any(not _PLACEHOLDER.search(found[1]) for found in _IN_URL.finditer(text))
        or _has_labelled_secret(text)
    )


def has_random_word(text: str) -> bool:
    """Whether it holds what may be the key of an unknown service. Hashes and UUIDs don't count."""
    return any(
        _is_random(found[0][:64])
        and not _NAMES_AN_ID.search(text, max(0, found.start() - 32), found.start())
        and not text.endswith("/", 0, found.start())  # the rest of a path, or of base64
        for found in _LONG_WORD.finditer(text)
    )


def _is_random(word: str) -> bool:
    if len(word) < 20 or word.islower() or word.isupper() or word.isalpha():
        return False
    # A name in camel case falls into words; random text falls into ones and twos.
    return len(word) / max(1, len(_PIECE.findall(word))) < 2.8


def _has_labelled_secret(text: str) -> bool:
    lower = text.lower()
    for label in _LABEL.finditer(lower):
        if found := _VALUE.match(lower, label.end()):
            before = lower[max(0, label.start() - 16) : label.start()]
            if _is_secret(before, label[0], found):
                return True
    return False


def _is_secret(before: str, label: str, found: re.Match[str]) -> bool:
    value = found["value"].rstrip(".,;:!?)}*")
    if label in ("pin", "cvv", "cvc", "otp", "code"):
        return _is_pin(before, label, value)
    if _PLACEHOLDER.search(value) or "..." in found["value"] or _CODE.match(value):
        return False
    if label == "key" and not _OF_A_SECRET.search(before):
        return False
    if label in ("key", "token", "bearer", "basic", "credential", "secret"):
        return _is_token(value, is_assigned=bool(found["link"]))
    return _is_password(before, value, found)


def _is_pin(before: str, label: str, value: str) -> bool:
    is_named = bool(_OF_A_CODE.search(before)) if label == "code" else not before[-1:].isalpha()
    shortest = 3 if label.startswith("cv") else 4
    return is_named and value.replace("-", "").isdigit() and len(value) >= shortest


def _is_token(value: str, is_assigned: bool) -> bool:
    return (
        len(value) >= (6 if is_assigned else 12)
        and value.isascii()
        and any(map(str.isdigit, value))
        and not _MEASURE.match(value)
    )


def _is_password(before: str, value: str, found: re.Match[str]) -> bool:
    link = found["link"].strip()
    if len(value) < 4:
        return False
    if value.isdigit():
        return bool(link) or len(value) > 4
    if any(map(str.isdigit, value)):
        return not _MEASURE.match(value)
    if found["quote"] or any(symbol in value for symbol in "!@#$%^&*"):
        return bool(link)
    if link in ("", "to") or _DESCRIPTION.fullmatch(value):
        return False
    ends_clause = found["end"] is not None or value != found["value"]
    # With spaces around "=", a bare word is a variable.
    is_stated = found["link"] in (":", "=") or bool(_STATES_A_FACT.search(before))
    return ends_clause and is_stated
