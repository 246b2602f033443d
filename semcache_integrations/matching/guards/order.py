"""Guards on word order in long questions, where the verifier takes any shuffle for a rewording."""

from difflib import SequenceMatcher
from itertools import combinations, pairwise

from ..difference import Difference
from ..reading import CONTENT, Reading


def word_order(d: Difference) -> str | None:
    if not (d.is_long and d.is_shuffled):
        return None
    a, b = d.shared_in_order()
    if _has_reversal(a, b):
        return "two parts have changed places around a third"
    torn = _torn(d.a, b) + _torn(d.b, a)
    return f"{torn[0]!r} stands together in only one" if len(torn) > 1 else None


def _has_reversal(a: list[str], b: list[str]) -> bool:
    """Moving a clause leaves no three runs of words in reverse order. An exchange does."""
    a, b, runs = list(a), list(b), []
    while (run := SequenceMatcher(None, a, b, autojunk=False).find_longest_match()).size:
        runs.append((run.a, run.b))
        a[run.a : run.a + run.size] = ["taken from a"] * run.size
        b[run.b : run.b + run.size] = ["taken from b"] * run.size
    order = [at for _, at in sorted(runs)]
    return any(
        max(order[:middle]) > order[middle] > min(order[middle + 1 :])
        for middle in range(1, len(order) - 1)
    )


def _torn(reading: Reading, other: list[str]) -> list[str]:
    """The words that stand side by side here, and apart in the other question."""
    triples = (other[at : at + 3] for at in range(len(other)))
    near = {frozenset(pair) for triple in triples for pair in combinations(triple, 2)}
    shared = set(other) & {word.concept for word in reading.of(*CONTENT)}
    return [
        f"{x.text} {y.text}"
        for x, y in pairwise(reading.words)
        if (pair := frozenset((x.concept, y.concept))) <= shared and pair not in near
    ]
