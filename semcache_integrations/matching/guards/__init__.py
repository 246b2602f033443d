"""Cheap checks for the differences that models overlook.

A guard takes a Difference, and says what it found or returns None. Its name is the reason's name.
"""

from collections.abc import Callable, Iterable

from ...types import Reason
from ..difference import Difference
from ..reading import Kind
from .foreign import codes, one_detail, replaced_word
from .grammar import aspect, logic, modality, negation, person, question_type, tense
from .literals import formula, letter_case, names, numbers, quoted_text, symbols
from .lone import lone_change
from .order import word_order
from .roles import prepositions, roles
from .terms import conditions, degree, opposites, plural

Guard = Callable[[Difference], str | None]

ENGLISH: tuple[Guard, ...] = (
    numbers,
    symbols,
    opposites,
    names,
    negation,
    conditions,
    quoted_text,
    question_type,
    aspect,
    formula,
    letter_case,
    degree,
    plural,
    tense,
    modality,
    logic,
    person,
    roles,
    prepositions,
    word_order,
    lone_change,
)
ANY_LANGUAGE: tuple[Guard, ...] = (
    codes,
    symbols,
    quoted_text,
    formula,
    letter_case,
    one_detail,
    replaced_word,
)


def first_objection(guards: Iterable[Guard], difference: Difference) -> Reason | None:
    for guard in guards:
        if found := guard(difference):
            return Reason(guard.__name__, found)
    return None


def outright(d: Difference) -> list[Guard]:
    """The guards whose finding would be a conflict here, and not a mere omission."""
    guards: list[Guard] = [opposites, roles, formula, letter_case]
    for guard, kind in ((numbers, Kind.NUMBER), (symbols, Kind.SYMBOL), (names, Kind.NAME)):
        if all(any(word.kind is kind for word in only) for only in (d.only_a, d.only_b)):
            guards.append(guard)
    if not d.only_a and not d.only_b:
        guards.append(negation)
    if d.a.quotes and d.b.quotes:
        guards.append(quoted_text)
    return guards
