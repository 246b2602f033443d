"""The stages between a near vector and a hit."""

from typing import Any

import numpy as np

from ..errors import ConfigurationError, ModelError
from ..types import Reason, Strictness, Vector
from . import evidence, guards
from .difference import Difference, compare
from .exact_only import LONGEST, literal
from .language import is_english
from .models import DEFAULT_EMBEDDER, DEFAULT_VERIFIER, TOO_LONG, choose_embedder, choose_verifier
from .spelling import respell
from .verdict import Explanation, Stage, Verdict
from .wording import as_sentence, tidy

# Scores don't carry between models, so any that isn't listed starts cautious.
_SIMILARITY = {
    DEFAULT_EMBEDDER: 0.75,
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": 0.9,
}
_ENTAILMENT = {DEFAULT_VERIFIER: 0.7}
_CAUTIOUS = 0.95

_FOREIGN = Reason("unknown_language", "the question is not in a language that the models know")
_SAME_WORDS = Reason("same_words", "they differ only in stock phrases, spelling or punctuation")


class Matcher:
    """Loads nothing until it is used. Models that are chosen by name are shared in the process."""

    candidates = 12
    """How many of the nearest entries are worth trying. Guards turn most down without a model."""

    def __init__(self, embedder: Any = None, verifier: Any = None) -> None:
        self._embedder = choose_embedder(embedder)
        self._verifier = choose_verifier(verifier)
        self.embedder_id = self._embedder.identity
        self.verifier_id = self._verifier.identity
        self._known_embedder = self._embedder.name == DEFAULT_EMBEDDER
        self._known_verifier = self._verifier.name == DEFAULT_VERIFIER

    def resolve(self, strictness: Strictness | None) -> Strictness:
        """Fill in the defaults, and refuse settings that were calibrated for other models."""
        given = strictness or Strictness()
        for role, named, ours in (
            ("embedder", given.embedder, self.embedder_id),
            ("verifier", given.verifier, self.verifier_id),
        ):
            if named not in (None, ours):
                raise ConfigurationError(
                    f"These settings were calibrated for the {role} {named}, and this cache uses "
                    f"{ours}. Pass that {role}, or run `semcache calibrate` with this one."
                )
        return Strictness(*self._thresholds(given), self.embedder_id, self.verifier_id)

    def exact_only(self, question: str, instructions: str = "") -> Reason | None:
        """Why this question must not be matched by meaning."""
        if reason := literal(question, instructions):
            return reason
        if not is_english(question) and not self._is_multilingual():
            return _FOREIGN
        text = self._for_embedder(question)
        return self._embedder.run(lambda model: model.unreadable(text))

    def embed(self, question: str) -> Vector:
        text = self._for_embedder(question)
        vector = self._embedder.run(lambda model: np.asarray(model.embed(text), np.float32))
        length = np.linalg.norm(vector)
        if vector.ndim != 1 or not 0 < length < np.inf:
            raise ModelError(f"{self.embedder_id} must return one finite vector that isn't zero.")
        return vector / length

    def verdict(
        self, question: str, cached_question: str, similarity: float, strictness: Strictness
    ) -> Verdict:
        """Run the stages, cheapest first, until one turns the pair down."""
        least_similarity, least_entailment = self._thresholds(strictness)
        if similarity < least_similarity:
            return Verdict(False, Reason("not_similar", _against(similarity, least_similarity)))
        if _too_long(question, cached_question):
            return Verdict(False, TOO_LONG)
        difference = compare(question, cached_question)
        if reason := self._objection(difference, similarity):
            return Verdict(False, reason)
        if self._known_verifier and difference.same_words:
            return Verdict(True, _SAME_WORDS, 1.0)
        score = self._score(question, cached_question, difference)
        accepted = score >= least_entailment
        name = "verified" if accepted else "not_entailed"
        return Verdict(
            accepted, Reason(name, f"entailment {_against(score, least_entailment)}"), score
        )

    def explain(self, a: str, b: str, strictness: Strictness | None = None) -> Explanation:
        """Run every stage, and reach the same verdict as a live request."""
        least_similarity, least_entailment = self._thresholds(self.resolve(strictness))
        if exact := self.exact_only(a) or self.exact_only(b):
            return Explanation(
                False, (Stage("exact_only", False, None, exact.detail),), 0.0, None, exact
            )
        similarity = min(round(float(self.embed(a) @ self.embed(b)), 6), 1.0)
        difference = compare(a, b)
        objection = self._objection(difference, similarity)
        if self._known_verifier and difference.same_words:
            score, scored = 1.0, _SAME_WORDS.detail
        else:
            score = self._score(a, b, difference)
            scored = f"that each implies the other scores {_against(score, least_entailment)}"
        stages = (
            Stage("exact_only", True, None, "both can be matched by meaning"),
            Stage(
                "similarity",
                similarity >= least_similarity,
                similarity,
                _against(similarity, least_similarity),
            ),
            Stage("guards", not objection, None, str(objection or "no detail sets them apart")),
            Stage("entailment", score >= least_entailment, score, scored),
        )
        return Explanation(all(s.passed for s in stages), stages, similarity, score, objection)

    def objection(self, a: str, b: str) -> Reason | None:
        """The first guard's finding. It needs no model."""
        return TOO_LONG if _too_long(a, b) else _guarded(compare(a, b))

    def contradiction(self, a: str, b: str) -> Reason | None:
        """An outright conflict, as opposed to what only one of them mentions. It needs no model."""
        if _too_long(a, b):
            return TOO_LONG
        difference = compare(a, b)
        if not _in_english(difference):
            return _guarded(difference)
        return guards.first_objection(guards.outright(difference), difference)

    def entailment(self, a: str, b: str) -> float:
        """The verifier's own score, in the weaker direction. 0 if it can't see the whole pair."""
        if _too_long(a, b):
            return 0.0
        score = self._verifier.run(lambda model: model.entailment(a, b))
        if not 0 <= score <= 1:
            raise ModelError(f"{self.verifier_id} returned {score}. It must score from 0 to 1.")
        return score

    def warm_up(self) -> None:
        a, b = "Is the cache ready?", "Has the cache been set up?"
        self.embed(a)
        self.objection(a, b)
        self.entailment(a, b)

    def _thresholds(self, given: Strictness) -> tuple[float, float]:
        similarity, entailment = given.similarity, given.entailment
        return (
            _SIMILARITY.get(self._embedder.name, _CAUTIOUS) if similarity is None else similarity,
            _ENTAILMENT.get(self._verifier.name, _CAUTIOUS) if entailment is None else entailment,
        )

    def _is_multilingual(self) -> bool:
        if self._known_embedder or self._known_verifier:
            return False
        return self._verifier.run(lambda model: model.multilingual)

    def _for_embedder(self, question: str) -> str:
        return respell(tidy(question)) if self._known_embedder else question

    def _objection(self, difference: Difference, similarity: float) -> Reason | None:
        if (reason := _guarded(difference)) or not _in_english(difference):
            return reason
        if self._known_embedder and self._known_verifier:
            return evidence.doubt(difference, similarity)
        return evidence.substitution(difference)

    def _score(self, a: str, b: str, difference: Difference) -> float:
        if not self._known_verifier:
            return self.entailment(a, b)
        a, b = as_sentence(difference.a.text), as_sentence(difference.b.text)
        return evidence.weigh(self.entailment(a, b), difference)


def _guarded(difference: Difference) -> Reason | None:
    checks = guards.ENGLISH if _in_english(difference) else guards.ANY_LANGUAGE
    return guards.first_objection(checks, difference)


def _in_english(difference: Difference) -> bool:
    return is_english(difference.a.text) or is_english(difference.b.text)


def _too_long(a: str, b: str) -> bool:
    return max(len(a), len(b)) > LONGEST


def _against(score: float, least: float) -> str:
    return f"{score:.3f}, where a hit needs {least:g}"
