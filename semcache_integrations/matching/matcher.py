"""The stages between a near vector and a hit."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..entry import Vector
from ..errors import ConfigurationError
from ..reason import Reason
from ..strictness import Strictness
from . import guards
from .difference import compare
from .exact_only import literal
from .models import DEFAULT_EMBEDDER, choose_embedder, choose_verifier
from .verdict import Explanation, Stage, Verdict


class Matcher:
    candidates = 3

    def __init__(self, embedder: Any = None, verifier: Any = None) -> None:
        self._embedder = choose_embedder(embedder)
        self._verifier = choose_verifier(verifier)
        self.embedder_id = self._embedder.identity
        self.verifier_id = self._verifier.identity

    def resolve(self, strictness: Strictness | None) -> Strictness:
        s = strictness or Strictness()
        for role, mine in (("embedder", self.embedder_id), ("verifier", self.verifier_id)):
            if getattr(s, role) not in (None, mine):
                raise ConfigurationError(
                    f"These settings were calibrated for the {role} {getattr(s, role)}, not {mine}. Calibrate again."
                )
        if s.similarity is None:
            s = replace(s, similarity=0.8 if self._embedder.name == DEFAULT_EMBEDDER else 0.92)
        if s.entailment is None:
            s = replace(s, entailment=0.85)
        return replace(s, embedder=self.embedder_id, verifier=self.verifier_id)

    def exact_only(self, question: str, instructions: str = "") -> Reason | None:
        return literal(question, instructions) or self._embedder.run(
            lambda m: m.unreadable(question)
        )

    def embed(self, question: str) -> Vector:
        vector = self._embedder.run(lambda m: np.asarray(m.embed(question), np.float32))
        return vector / np.linalg.norm(vector)

    def entailment(self, a: str, b: str) -> float:
        return self._verifier.run(lambda m: min(m.entails(a, b), m.entails(b, a)))

    def objection(self, a: str, b: str) -> Reason | None:
        return guards.objection(compare(a, b))

    def contradiction(self, a: str, b: str) -> Reason | None:
        return guards.contradiction(compare(a, b))

    def verdict(
        self, question: str, cached_question: str, similarity: float, strictness: Strictness
    ) -> Verdict:
        s = self.resolve(strictness)
        if similarity < (s.similarity or 0):
            return Verdict(False, Reason("not_similar"))
        if reason := self.objection(question, cached_question):
            return Verdict(False, reason)
        score = self.entailment(question, cached_question)
        accepted = score >= (s.entailment or 0)
        return Verdict(accepted, Reason("verified" if accepted else "not_entailed"), score)

    def explain(self, a: str, b: str, strictness: Strictness | None = None) -> Explanation:
        s = self.resolve(strictness)
        objection = self.exact_only(a) or self.exact_only(b) or self.objection(a, b)
        similarity, score = float(self.embed(a) @ self.embed(b)), self.entailment(a, b)
        stages = (
            Stage("similarity", similarity >= (s.similarity or 0), similarity, ""),
            Stage("guards", objection is None, None, str(objection or "")),
            Stage("entailment", score >= (s.entailment or 0), score, ""),
        )
        return Explanation(all(x.passed for x in stages), stages, similarity, score, objection)

    def warm_up(self) -> None:
        self.embed("Ready?")
        self.entailment("Ready?", "Set?")
