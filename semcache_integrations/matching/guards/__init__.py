"""Cheap checks for the differences that models overlook.

A guard takes a Difference, and says what it found or returns None. Its name is the reason's name.
"""

from ...reason import Reason
from ..difference import Difference
from .grammar import logic, modality, negation, person, question_type, tense
from .literals import formula, letter_case, names, numbers, quoted_text, symbols
from .roles import prepositions, roles
from .terms import conditions, degree, opposites, qualifier, substitution

GUARDS = (
    numbers,
    symbols,
    opposites,
    names,
    negation,
    conditions,
    substitution,
    qualifier,
    quoted_text,
    formula,
    letter_case,
    degree,
    question_type,
    tense,
    modality,
    logic,
    person,
    roles,
    prepositions,
)


def objection(difference: Difference) -> Reason | None:
    for guard in GUARDS:
        if found := guard(difference):
            return Reason(guard.__name__, found)
    return None


def contradiction(difference: Difference) -> Reason | None:
    """An outright conflict, as opposed to something that only one of the two mentions."""
    plain = [opposites, roles, formula]
    if difference.only_a and difference.only_b:
        plain += [
            g for g in (numbers, symbols, names) if "where the other" in (g(difference) or "")
        ]
    if not difference.only_a and not difference.only_b:
        plain += [negation, letter_case]
    if difference.a.quotes and difference.b.quotes:
        plain += [quoted_text]
    for guard in plain:
        if found := guard(difference):
            return Reason(guard.__name__, found)
    return None
