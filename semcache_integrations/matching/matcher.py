"""The stages between a near vector and a hit."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..errors import ConfigurationError, ModelError
from ..primitives.digest import digest
from ..types import Candidate, Reason, Strictness, Vector
from . import guards
from .english import is_english
from .exact_only import LONGEST, literal
from .models import DEFAULT_EMBEDDER, TOO_LONG, choose_embedder, choose_verifier
from .models.published import TRAINED_SCORE
from .verdict import Explanation, Stage, Verdict
from .words import PICTURE, Kind, compared, is_reordered, tidy, wording_of

# Scores don't carry between models, so any that isn't listed starts cautious.
_SIMILARITY = {
    DEFAULT_EMBEDDER: 0.4,
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": 0.9,
}
_CAUTIOUS = 0.95
_OPPOSED = 0.05
_REORDERED = 4
"""The trained verifier is too sure of the same words in another order, by this factor in odds."""
_WORTH_VERIFYING = (0.0, 0.9)
"""The least cosine of the first and the second candidate that the verifier sees. Others add more
time and errors than hits."""

_NO_CANDIDATE = Reason("no_candidate", "no stored question is near it")
_FOREIGN = Reason("unknown_language", "the question is not in a language that the models know")
_SAME_WORDS = Reason("same_words", "they differ only in punctuation, capitals or spelling")


class Matcher:
    """Loads nothing until it is used. Models that are chosen by name are shared in the process."""

    candidates = 8
    """How many of the nearest entries are worth trying. Guards turn some down without a model."""

    def __init__(self, embedder: Any = None, verifier: Any = None) -> None:
        self._embedder = choose_embedder(embedder)
        self._verifier, self._is_trained = choose_verifier(verifier)
        self.embedder_id = self._embedder.identity
        self.verifier_id = self._verifier.identity
        self._is_default_embedder = self._embedder.name == DEFAULT_EMBEDDER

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
                    f"{ours}. Run `semcache calibrate` again, with this {role}."
                )
        return Strictness(*self._thresholds(given), self.embedder_id, self.verifier_id)

    def exact_only(self, question: str, instructions: str = "") -> Reason | None:
        """Why this question must not be matched by meaning."""
        if reason := literal(question, instructions):
            return reason
        if not self.reads(question):
            return None
        text = self._for_embedder(question)
        return self._embedder.run(lambda model: model.unreadable(text))

    def reads(self, text: str) -> bool:
        """Whether the models know its language."""
        if is_english(text):
            return True
        if self._is_default_embedder or self._is_trained:
            return False
        return self._verifier.run(lambda model: model.multilingual)

    def embed(self, question: str) -> Vector:
        known = self.reads(question)
        text = self._for_embedder(question) if known else "?"
        vector = self._embedder.run(lambda model: np.asarray(model.embed(text), np.float32))
        if not known:
            # A direction of its own, where only the same words will find it.
            chance = np.random.PCG64(int(digest(wording_of(question).bare()), 16))
            vector = (chance.random_raw(vector.size) / 2**63 - 1).astype(np.float32)
        length = np.linalg.norm(vector)
        if vector.ndim != 1 or not 0 < length < np.inf:
            raise ModelError(f"{self.embedder_id} must return one finite vector that isn't zero.")
        return vector / length

    def verdicts(
        self, question: str, candidates: Sequence[Candidate], strictness: Strictness
    ) -> Iterator[tuple[Candidate, Verdict]]:
        """Judge the candidates on demand, nearest first, for as long as that is worth its time."""
        floors = list(_WORTH_VERIFYING)
        for each in candidates:
            if not floors or each.similarity < floors[0]:
                return
            verdict = self.verdict(question, each.entry.question, each.similarity, strictness)
            yield each, verdict
            if verdict.entailment is not None:
                del floors[0]

    def no_candidate(self, question: str) -> Reason:
        """Why a search for this question found nothing."""
        return _NO_CANDIDATE if self.reads(question) else _FOREIGN

    def verdict(
        self, question: str, cached_question: str, similarity: float, strictness: Strictness
    ) -> Verdict:
        """Run the stages, cheapest first, until one turns the pair down."""
        for stage in self._stages(question, cached_question, similarity, strictness):
            if not stage.passed:
                break
        score = stage.score if stage.name == "entailment" else None
        return Verdict(stage.passed, Reason(stage.reason, stage.detail), score)

    def explain(self, a: str, b: str, strictness: Strictness | None = None) -> Explanation:
        """Run every stage, and reach the same verdict as a live request."""
        least = self.resolve(strictness)
        if exact := self.exact_only(a) or self.exact_only(b):
            stage = Stage("exact_only", False, None, exact.detail, exact.name)
            return Explanation(False, (stage,), 0.0, None, exact)
        similarity = min(round(float(self.embed(a) @ self.embed(b)), 6), 1.0)
        stages = (
            Stage("exact_only", True, None, "both can be matched by meaning"),
            *self._stages(a, b, similarity, least),
        )
        *_, guarded, scored = stages
        objection = None if guarded.passed else Reason(guarded.reason, guarded.detail)
        accepted = all(stage.passed for stage in stages)
        return Explanation(accepted, stages, similarity, scored.score, objection)

    def objection(self, a: str, b: str) -> Reason | None:
        """The first guard's finding."""
        if max(len(a), len(b)) > LONGEST:
            return TOO_LONG
        x, y = compared(a, b)
        checks = guards.GUARDS
        if wording_of(a).bare() != wording_of(b).bare():
            if not (self.reads(a) and self.reads(b)):
                return _FOREIGN
            if not self._is_trained:
                checks += (guards.replaced_word,)
            if not (is_english(a) or is_english(b)):
                checks += (guards.one_detail,)
        return guards.first_objection(checks, x, y)

    def contradiction(self, a: str, b: str) -> Reason | None:
        """A conflict that no evidence may overrule: a guard's, or one word that changes all."""
        if max(len(a), len(b)) > LONGEST:
            return TOO_LONG
        x, y = compared(a, b)
        # Answers that were judged alike can show that two near-synonyms are one.
        outright = tuple(guard for guard in guards.GUARDS if guard is not guards.lone_word)
        if conflict := guards.first_objection(outright, x, y):
            return conflict
        if not (is_english(a) and is_english(b)):
            return self.objection(a, b)
        lone = x.lacking_in(y, Kind.WORD), y.lacking_in(x, Kind.WORD)
        if max(map(len, lone)) <= 1 and (score := self.entailment(a, b)) < _OPPOSED:
            return Reason("not_entailed", f"they differ in a word or less, yet score {score:.3f}")
        return None

    def entailment(self, a: str, b: str) -> float:
        """The verifier's score that one answer serves both. 0 if it can't see the whole pair."""
        if max(len(a), len(b)) > LONGEST:
            return 0.0
        x, y = compared(a, b)
        if self._is_trained:
            a, b = x.text, y.text
        score = self._verifier.run(lambda model: model.entailment(a, b))
        if not 0 <= score <= 1:
            raise ModelError(f"{self.verifier_id} returned {score}. It must score from 0 to 1.")
        if self._is_trained and is_reordered(x, y):
            return score / (score + _REORDERED * (1 - score))
        return score

    def warm_up(self) -> None:
        self.explain("Is the cache ready?", "Has the cache been set up?")

    def _stages(self, a: str, b: str, similarity: float, strictness: Strictness) -> Iterator[Stage]:
        """Each stage runs only when it is asked for."""
        least_similarity, least_score = self._thresholds(strictness)
        near = similarity >= least_similarity
        detail = _against(similarity, least_similarity)
        yield Stage("similarity", near, similarity, detail, "not_similar")
        if objection := self.objection(a, b):
            yield Stage("guards", False, None, objection.detail, objection.name)
        else:
            yield Stage("guards", True, None, "no detail sets them apart")
        if self._has_same_words(a, b):
            yield Stage("entailment", True, 1.0, _SAME_WORDS.detail, _SAME_WORDS.name)
            return
        score = self.entailment(a, b)
        verified = score >= least_score
        detail = f"that one answer serves both scores {_against(score, least_score)}"
        reason = "verified" if verified else "not_entailed"
        yield Stage("entailment", verified, score, detail, reason)

    def _has_same_words(self, a: str, b: str) -> bool:
        if not self.reads(a):
            return wording_of(a).bare() == wording_of(b).bare()
        return self._is_trained and len({each.bare() for each in compared(a, b)}) == 1

    def _thresholds(self, given: Strictness) -> tuple[float, float]:
        # A low similarity is safe only in front of a verifier that was trained for this job.
        floor, score = (0.0, TRAINED_SCORE) if self._is_trained else (0.75, _CAUTIOUS)
        similarity = max(floor, _SIMILARITY.get(self._embedder.name, _CAUTIOUS))
        return (
            similarity if given.similarity is None else given.similarity,
            score if given.entailment is None else given.entailment,
        )

    def _for_embedder(self, question: str) -> str:
        # It has no token for a picture. The guards and the verifier still see them.
        return PICTURE.sub("", tidy(question)) if self._is_default_embedder else question


def _against(score: float, least: float) -> str:
    return f"{score:.3f}, where a hit needs {least:g}"
