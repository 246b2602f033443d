"""What the words of two questions add to the default models' scores.

The figures were set on the data that docs/matching.md describes, and fit those models alone.
"""

from ..types import Reason
from . import english
from .difference import Difference
from .guards.findings import instead
from .reading import CONTENT

_SIMILARITY_FOR_SUBSTITUTE = 0.91
_SIMILARITY_BY_SHARED_TERMS = {0: 0.9, 1: 0.9, 2: 0.8}


def doubt(d: Difference, similarity: float) -> Reason | None:
    """Differences that are forgiven only when the embedder finds the questions very close."""
    if similarity < _SIMILARITY_FOR_SUBSTITUTE and (reason := substitution(d)):
        return reason
    shared = {word.concept for word in d.a.of(*CONTENT)} & {word.concept for word in d.b.words}
    if similarity < _SIMILARITY_BY_SHARED_TERMS.get(len(shared), 0) and not d.same_words:
        return Reason("little_in_common", "they share too few words of substance")
    return None


def substitution(d: Difference) -> Reason | None:
    """Verifiers take "invoice" for "receipt", and "merge" for "rebase"."""
    if d.only_a and d.only_b:
        return Reason("substitution", instead(d.only_a[0].text, d.only_b[0].text))
    return None


def weigh(entailment: float, d: Difference) -> float:
    """Scale the verifier's odds by how far it can be trusted on this kind of difference."""
    if (d.only_a and d.only_b) or (d.is_long and d.is_shuffled):
        odds = 1 / 38
    elif _adds_qualifier(d):
        odds = 1 / 8
    else:
        odds = 24 if d.same_terms else 1
    return entailment * odds / (entailment * odds + 1 - entailment)


def _adds_qualifier(d: Difference) -> bool:
    """An extra word in front of a noun: "my admin password"."""
    words = (d.a if d.only_a else d.b).words
    extra = {word.concept for word in d.only_a or d.only_b if word.lemma != "next"}
    return any(
        word.concept in extra
        and (before.lemma in english.DETERMINERS or before.lemma in english.PREPOSITIONS - {"to"})
        and after.kind in CONTENT
        for before, word, after in zip(words, words[1:], words[2:], strict=False)
    )
