"""What a replay found, and how it is told."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from ..telemetry.advice import Advice
from .display import advised, aligned, counted, duration, one_line, paragraphs, percent, share
from .savings import Savings


@dataclass(frozen=True, slots=True)
class ReplayedPair:
    """A question, and the cached one that it was served from or came nearest to."""

    question: str
    cached_question: str
    similarity: float
    reason: str
    same_label: bool | None


@dataclass(frozen=True, slots=True)
class HitCounts:
    count: int
    labelled: int
    """Those with a label on both the question and the cached one."""
    wrong: int

    @property
    def wrong_rate(self) -> float | None:
        return share(self.wrong, self.labelled)


@dataclass(frozen=True, slots=True)
class Replay:
    requests: int
    distinct_questions: int
    exact: HitCounts
    """Answers to the very same question, which a plain cache would give too."""
    semantic: HitCounts
    """Answers to another wording, each time that it is asked."""
    misses: Mapping[str, int]
    bypasses: Mapping[str, int]
    not_stored: Mapping[str, int]
    advice: tuple[Advice, ...]
    warm_hit_rate: float
    """Over the last quarter of the log, when the cache is no longer empty."""
    mean_lookup_seconds: float
    savings: Savings
    least_similar_hits: tuple[ReplayedPair, ...]
    most_similar_misses: tuple[ReplayedPair, ...]
    wrong_hits: tuple[ReplayedPair, ...]
    columns: Mapping[str, str]
    unread_columns: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def hit_rate(self) -> float:
        return (self.exact.count + self.semantic.count) / self.requests

    @property
    def wrong_rate(self) -> float | None:
        """Hits with another label, as a share of the hits that have labels."""
        both = self.exact, self.semantic
        return share(sum(hits.wrong for hits in both), sum(hits.labelled for hits in both))

    def as_dict(self) -> dict[str, Any]:
        found = asdict(self)
        found.update(hit_rate=self.hit_rate, wrong_rate=self.wrong_rate)
        for name, hits in ("exact", self.exact), ("semantic", self.semantic):
            found[name] |= {"rate": hits.count / self.requests, "wrong_rate": hits.wrong_rate}
        return found

    def __str__(self) -> str:
        warm = f"{percent(self.warm_hit_rate)} in the log's last quarter"
        rows = [
            ("Requests", f"{self.requests:,} ({self.distinct_questions:,} distinct questions)"),
            ("Hit rate", f"{percent(self.hit_rate)} ({warm})"),
            ("Exact hits", self._hits(self.exact)),
            ("Semantic hits", self._hits(self.semantic)),
            ("Misses", counted(self.misses)),
            ("Bypasses", counted(self.bypasses)),
            *([("Not stored", counted(self.not_stored))] if self.not_stored else []),
            ("Mean lookup", duration(self.mean_lookup_seconds)),
            *self.savings.rows(),
        ]
        if self.columns:
            read = (r if r == h else f"{one_line(h)} as {r}" for r, h in self.columns.items())
            unread = one_line(", ".join(self.unread_columns), 80)
            rows.insert(0, ("Columns", ", ".join(read) + (unread and f" (not read: {unread})")))
        return paragraphs(
            aligned(rows),
            advised(self.advice, self.requests),
            _listed("Wrong hits", self.wrong_hits),
            _listed("Least similar hits", self.least_similar_hits),
            _listed("Most similar misses", self.most_similar_misses),
            "\n".join(f"Note: {note}" for note in self.notes),
        )

    def _hits(self, hits: HitCounts) -> str:
        text = f"{hits.count:,} ({percent(hits.count / self.requests)} of requests)"
        if hits.labelled:
            text += f"; {hits.wrong:,} of {hits.labelled:,} labelled are wrong"
            text += f" ({percent(hits.wrong_rate)})"
        return text


def _listed(heading: str, pairs: tuple[ReplayedPair, ...]) -> str:
    labels = {True: ", same label", False: ", other label", None: ""}
    lines = [
        f"  {each.similarity:.3f} {each.reason}{labels[each.same_label]}\n"
        f"    asked:  {one_line(each.question)}\n    cached: {one_line(each.cached_question)}"
        for each in pairs
    ]
    return "\n".join([f"{heading}:", *lines]) if lines else ""
