"""Would this question be answered from that one's entry, and why?"""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from ..matching import Matcher, Stage
from ..options import chosen_strictness
from ..policy import Policy
from ..scope import as_scope
from ..types import Reason, Request, Strictness
from .differences import marked
from .display import aligned, one_line, paragraphs, visible
from .pairs import wording
from .table import PathArgument

_SHOWN = 1000


@dataclass(frozen=True, slots=True)
class Comparison:
    a: str
    b: str
    hit: bool
    reason: Reason
    stages: tuple[Stage, ...]
    strictness: Strictness
    similarity: float | None = None
    """None when the models were not asked, as for `entailment`."""
    entailment: float | None = None
    objection: Reason | None = None
    """What turns the pair down at any strictness."""

    @property
    def differing_words(self) -> dict[str, list[str]]:
        sides = zip("ab", marked(self.a[:_SHOWN], self.b[:_SHOWN]), strict=True)
        return {name: [span.text for span in spans if span.differs] for name, spans in sides}

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"differing_words": self.differing_words}

    def __str__(self) -> str:
        rows = []
        for stage in self.stages:
            score = "" if stage.score is None else f"{stage.score:.3f}"
            rows += [(stage.name, "pass" if stage.passed else "FAIL", score, visible(stage.detail))]
        verdict = f"{'HIT' if self.hit else 'MISS'}: {visible(self.reason.detail)}"
        questions = f"A: {one_line(self.a, _SHOWN)}\nB: {one_line(self.b, _SHOWN)}"
        for name, words in self.differing_words.items():
            questions += f"\nOnly in {name.upper()}: [{visible('] ['.join(words))}]" * bool(words)
        return paragraphs(questions, aligned(rows), verdict)


class PairExplainer:
    """Puts a pair through the policy and the matcher, as a cache with these options would."""

    def __init__(
        self,
        strictness: Strictness | PathArgument | None = None,
        threshold: float | None = None,
        embedder: Any = None,
        verifier: Any = None,
        scope: Mapping[str, object] | None = None,
        disabled_rules: Iterable[str] = (),
    ) -> None:
        self._matcher = Matcher(embedder, verifier)
        self.strictness = self._matcher.resolve(chosen_strictness(strictness, threshold))
        self._policy = Policy(disabled_rules=disabled_rules)
        self._scope = as_scope(scope or {})

    def compare(self, a: str, b: str, admitted: bool = False) -> Comparison:
        """A pair that is `admitted` passed the rules live, in a scope that is unknown here."""
        asked, cached = wording(a), wording(b)
        if not admitted and (refusal := self._refusal(asked, "A") or self._refusal(cached, "B")):
            stage = Stage("rules", False, None, str(refusal))
            return Comparison(a, b, False, refusal, (stage,), self.strictness, objection=refusal)
        rules = Stage("rules", True, None, "both questions may be cached")
        if asked == cached:
            reason = Reason("exact", "the questions are the same, so no model is asked")
            exact = Stage("exact", True, None, reason.detail)
            return Comparison(a, b, True, reason, (rules, exact), self.strictness)
        found = self._matcher.explain(asked, cached, self.strictness)
        failed = [Reason(stage.name, stage.detail) for stage in found.stages if not stage.passed]
        accepted = Reason("verified", "either question would get the other's answer")
        reason = accepted if found.accepted else found.objection or failed[0]
        stages = rules, *found.stages
        scores = found.similarity, found.entailment, found.objection
        return Comparison(a, b, found.accepted, reason, stages, self.strictness, *scores)

    def _refusal(self, question: str, name: str) -> Reason | None:
        request = Request(question, scope=self._scope)
        policy = self._policy
        reason = policy.gate(request, policy.classify(request)) or policy.refusal(request)
        return reason and Reason(reason.name, f"{name} is never cached, since {reason.detail}")


def explain(a: str, b: str, **options: Any) -> Comparison:
    """Give each stage's score and verdict for asking `a` when `b` is cached.

    `options` are `strictness`, `threshold`, `embedder`, `verifier` and `disabled_rules`, as for
    `SemanticCache`, and `scope`, a mapping of the dimensions that the app would set.
    """
    return PairExplainer(**options).compare(a, b)
