"""Card, bank account and identity numbers that their check digits give away."""

import re
from collections.abc import Callable
from itertools import accumulate

START, END = r"(?<![\w+])(?<![\w][.-])", r"(?![\w]|[.-]\d)"
"""The edges of a number that is no part of a version, a decimal or a longer code."""


def _is_card(number: str) -> bool:
    digits = [int(digit) for digit in reversed(re.sub(r"\D", "", number))]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0  # Luhn


def _is_aadhaar(number: str) -> bool:
    check = 0  # Verhoeff: a product in the dihedral group of order 10
    for place, digit in enumerate(map(int, reversed(number.replace(" ", "")))):
        for _ in range(place % 8):
            digit = int("1576283094"[digit])
        check = (check + (digit if check < 5 else -digit)) % 5 + 5 * ((check < 5) != (digit < 5))
    return check == 0


def _is_dni(number: str) -> bool:
    return "TRWAGMYFPDXBNJZSQVHLCKE"[int(number[:8]) % 23] == number[-1]


def _is_iban(found: str) -> bool:
    # The shape can run on into the words that follow. A random id has no long run of digits.
    return any(
        int("".join(str(int(each, 36)) for each in number[4:] + number[:4])) % 97 == 1
        for number in accumulate(found.split())
        if len(number) >= 15 and re.search(r"\d{7}", number)
    )


_CHECKS: dict[str, Callable[[str], bool]] = {
    r"(?:2[2-7]|[3-6]\d)\d\d(?:[\s.,/_-]{0,3}\d{4}){3}(?:\d{3})?": _is_card,
    r"3\d{3}[ -]?\d{6}[ -]?\d{4,5}": _is_card,
    r"(?<!\d )[2-9]\d{3} \d{4} \d{4}(?! \d)": _is_aadhaar,
    r"\d{8}-?[A-Z]": _is_dni,
}
_SHAPES = {re.compile(START + shape + END, re.ASCII): check for shape, check in _CHECKS.items()}
_IBAN = r"\b(?![\dA-F]{32})[A-Z]{2}\d\d(?=[ A-Z]{0,6}\d)(?: ?[A-Z\d]){11,30}\b"
_SHAPES[re.compile(_IBAN, re.ASCII | re.IGNORECASE)] = _is_iban


def has_checked_number(text: str) -> bool:
    return any(any(map(check, shape.findall(text))) for shape, check in _SHAPES.items())
