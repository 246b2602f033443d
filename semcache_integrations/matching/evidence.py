"""What the words of two questions add to the default models' scores.

The figures were set on the data that docs/matching.md describes, and fit those models alone.
"""

from ..reason import Reason
from .difference import Difference
from .guards.findings import instead
from .reading import CONTENT

_SUBSTITUTE_SIMILARITY = 0.91
_LONE_TERM_SIMILARITY = 0.9
_SAME_TERMS_ODDS = 10.0
_DOUBTFUL_ODDS = 1 / 22


def doubt(d: Difference, similarity: float) -> Reason | None:
    """Differences that are forgiven only when the embedder finds the questions very close."""
    if similarity < _SUBSTITUTE_SIMILARITY and (reason := substitution(d)):
        return reason
    shared = {word.concept for word in d.a.of(*CONTENT)} & {word.concept for word in d.b.words}
    if len(shared) < 2 and similarity < _LONE_TERM_SIMILARITY and not d.same_words:
        return Reason("little_in_common", "they share at most one word of substance")
    return None


def substitution(d: Difference) -> Reason | None:
    """Verifiers take "invoice" for "receipt", and "merge" for "rebase"."""
    if d.only_a and d.only_b:
        return Reason("substitution", instead(d.only_a[0].text, d.only_b[0].text))
    return None


def weigh(entailment: float, d: Difference) -> float:
    """Scale the verifier's odds by how far it can be trusted on this kind of difference."""
    if (d.only_a and d.only_b) or (d.is_long and d.is_shuffled):
        odds = _DOUBTFUL_ODDS
    else:
        odds = _SAME_TERMS_ODDS if d.same_terms else 1.0
    return entailment * odds / (entailment * odds + 1 - entailment)
