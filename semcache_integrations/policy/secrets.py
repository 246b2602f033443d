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
# Places that take a password and no label: a URL, a command line, a pair with a user's name.
_PLACED = re.compile(
    r"""://[^\s:/@]{0,64}+:([^\s/@]{1,256}+)@
    | \b(?:curl|wget)\b[^\n]{0,200}?\ (?:-u|--user)[ =]?["']?[^\s:]{1,64}+:([^\s"']{1,64}+)
    | \b(?:mysql(?:dump|admin)?|mariadb)\ (?:[^\n]{0,100}?\ )?-p["']?([^\s"'`]{3,64}+)
    | \b(?:sshpass|login|mongo(?:sh)?|sqlcmd)\ (?:-[^\n]{0,100}?\ )?-[pP]\ ["']?([^\s"'`]{3,64}+)
    | \bredis-cli\ (?:[^\n]{0,100}?\ )?-a\ ["']?([^\s"'`]{3,64}+)
    | (?:;\ ?(?:Password|Pwd|PWD)|(?<=[A-Z_])PASS(?:WORD|WD)?)=
        (?![A-Za-z_][\w.]{0,64}[(\[])([^\s;"']{3,64}+)
    | \b(?:IDENTIFIED\ BY|identified\ by|PASSWORD)\ '([^\s']{3,64}+)
    | (?:[Ll]ogin|[Cc]redentials|[Cc]reds)(?::|\ is|\ are)\ [\w.-]{1,32}+\ ?[/:]\ ?
        ((?=[A-Za-z]{0,32}[\d!@$])[^\s/]{5,64}+)""",
    re.VERBOSE,
)
_LABELLED_AFTER = re.compile(
    r"""(?<!\.)(?<!\.\d)[\d!@#$%^&*][a-z]{0,12}["'`*]{0,3}
        \ (?:is|was|as)\ (?:my|your|our|the)\ (?:[\w-]{1,16}\ )?
        (?:pass(?:word|code)|pin|otp)\b(?!\ (?:reset|policy|manager|number\ of))
    | \bcode\ (?:\w{1,8}\ ){0,3}(?:texted|sent|emailed|received|got)
        \ (?:\w{1,8}\ ){0,3}?\d{3}\ ?\d
    | \b(?:texted|sent|emailed)\ me\ (?:the\ |a\ )?code:?\ \d{4}
    | \d{4}\ is\ (?:my|your|the)\ (?:\w{1,16}\ )?(?:verification|security|login|one.time)\ code""",
    re.VERBOSE,
)
_WORDS = re.compile(
    r"""(?:(?:seed|recovery|backup|secret)[ _](?:phrase|words)|mnemonic)(?:\ is|\ are|["']?\ ?[:=])
        [\s:"'`]{1,4}(?:(?!(?:the|and|that|you|your|for|with|are)\b)[a-z]{3,8}\b[\s,]{0,2}){12}
    | (?:(?:my|your)\ (?:security\ (?:question\ )?answer|mother'?s\ maiden\ name|memorable\ word)
        \ is|(?:security[ _]answer|maiden[ _]name):)\ (?!not|wrong|incorrect|\w{1,12}ed\b)\w""",
    re.VERBOSE,
)
_LABEL = re.compile(
    r"pass(?:w(?:or)?[dt]|phrase|code)|pwd|secret|token|key|bearer|(?<=: )basic|credential|pin"
    r"|cv[vc]|otp|code|(?<![a-z])(?:pw|psw?d|(?<!first )(?<!second )pass(?= ?[:=]))(?![a-z])"
    r"|sess(?:ion)?_?id|contraseña|mot de passe|kennwort|wachtwoord|senha|密码|パスワード|비밀번호"
)
_VALUE = re.compile(
    r"""s?["'*`]{0,3}(?:[ _](?:number|code))?
    (?:\ (?:for|on|of|to|from|i|you)(?:\ [\w.'-]{1,20}){1,4}?(?=\ (?:is|was|to)\b|:))?
    (?P<link>[ \t]{0,8}(?:=>|:=|->|[:=是は])|>|'?s(?=\ )
        |\ (?:is|was|(?:(?:has\ been|was)\ (?:re)?set\ )?to|ist|es|est|é)\b(?:\ now)?:?|(?=\ ))
    [ \t*]{0,8}(?:\n{1,2}(?=[^\s]{3,64}+(?:\n|$))\*{0,2})?
    (?P<quote>["'`]?)(?P<value>(?:[^\s"'`<]|<(?!/)){3,64}+)(?P<end>["'`]?[ ]?(?:\n|$))?""",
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
    r"|master|client|ssh|product|activation|wi-?fi|wpa2?|the|this)[ _-]?$"
)
_STATES_A_FACT = re.compile(r"(?<!sure )(?<!if )(?<!when )(?<!that )(?:my|the) ")
_DIGITS = re.compile(r"\d(?:[ -]?\d){2,15}+(?!\w|[.,/]\d)")
_OF_A_CODE = re.compile(
    r"(?:security|verification|one.time|2fa|mfa|recovery|backup|access|login|sms|auth\w*|reset"
    r"|unlock|door|gate|alarm|entry)[ _]$"
)


def has_secret(text: str) -> bool:
    """Whether the text holds a value that its shape or its label shows to be a secret."""
    lower = text.lower()
    return (
        any("your" not in found[0].lower() for found in _ISSUED.finditer(text))
        or any(not is_stand_in(found[found.lastindex or 0]) for found in _PLACED.finditer(text))
        or _has_labelled_secret(lower)
        or bool(_LABELLED_AFTER.search(lower) or _WORDS.search(lower))
    )


def is_stand_in(value: str) -> bool:
    """Whether it only marks where a secret goes."""
    return bool(_PLACEHOLDER.search(value.rstrip(".,:;")))


def _has_labelled_secret(lower: str) -> bool:
    for label in _LABEL.finditer(lower):
        if found := _VALUE.match(lower, label.end()):
            before = lower[max(0, label.start() - 16) : label.start()]
            if _is_secret(before, label[0], found):
                return True
    return False


def _is_secret(before: str, label: str, found: re.Match[str]) -> bool:
    value = found["value"].rstrip(".,;:!?)}*")
    if label in ("pin", "cvv", "cvc", "otp", "code"):
        return _is_pin(before, label, found)
    if is_stand_in(value) or "..." in found["value"] or _CODE.match(value):
        return False
    if label == "key" and not _OF_A_SECRET.search(before):
        return False
    if label in ("key", "token", "bearer", "basic", "credential", "secret") or "sess" in label:
        return _is_token(value, is_assigned=bool(found["link"]))
    return _is_password(before, value, found)


def _is_pin(before: str, label: str, found: re.Match[str]) -> bool:
    is_named = bool(_OF_A_CODE.search(before)) if label == "code" else not before[-1:].isalpha()
    shortest = 3 if label.startswith("cv") else 4
    digits = _DIGITS.match(found.string, found.start("value"))
    return is_named and digits is not None and len(digits[0]) >= shortest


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
    is_stated = found["link"] in (":", "=", ">") or bool(_STATES_A_FACT.search(before))
    return ends_clause and is_stated
