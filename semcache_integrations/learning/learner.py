"""Chooses what to serve by the evidence so far, and gathers more from each fresh answer."""

import logging
import random
import time
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple

from ..errors import ConfigurationError, SemcacheError, StoreError
from ..matching import Matcher
from ..primitives.digest import digest
from ..scope import Mode, in_mode
from ..stores.base import Store
from ..telemetry.events import Event
from ..types import Answer, Candidate, Entry, HitId, Reason, Request, Strictness
from . import budget, risk
from .audits import record_audit
from .backlog import Backlog
from .evidence import Outcome, PastMatch
from .groups import Hearing, sort_into_group
from .judges import SHORT, LocalJudge, Ruling, choose_judge
from .ledger import Ledger

_log = logging.getLogger("semcache_integrations")

_SILENCE = 20


class Trial(NamedTuple):
    """What the fresh answer, if one is made, will put to the test."""

    pool: str
    entry: Entry
    match: PastMatch
    audit_chance: float | None
    """Set if the match was fit to serve."""


class Choice(NamedTuple):
    candidate: Candidate | None
    reason: Reason
    audit: bool = False
    """The candidate is fit to serve, but is to be withheld and judged."""
    memo: Trial | None = None


class Learner:
    floor = risk.FLOOR
    neighbours = risk.NEIGHBOURS

    def __init__(
        self,
        store: Store,
        matcher: Matcher,
        *,
        max_error: float | None,
        judge: Any,
        clock: Callable[[], float],
        emit: Callable[[Event], None],
        shadow: bool = False,
    ) -> None:
        if max_error is not None and not (isinstance(max_error, Real) and 0 < max_error < 1):
            raise ConfigurationError(
                f"max_error is {max_error!r}. Pass a share above 0 and below 1, such as 0.03 for "
                "3% of semantic hits, or None to turn learning off."
            )
        self._store = store
        self._matcher = matcher
        self._judge = choose_judge(judge, matcher)
        self._clock = clock
        self._emit = emit
        self._shadow = shadow
        self._ledger = Ledger(store, float(max_error or 1), clock)
        self._backlog = Backlog(self._failed, self._fell_behind)
        self._silence = 0
        self._warned: set[str] = set()
        self.draw: Callable[[], float] = random.SystemRandom().random
        """Picks the audits. Unseeded, so that forked workers don't all pick alike."""

    def choose(
        self,
        request: Request,
        candidates: Sequence[Candidate],
        strictness: Strictness,
        *,
        request_class: str = "default",
        strict: bool = False,
    ) -> Choice:
        """Pick among one or more candidates, best first.

        `strict` means that the user set `strictness`, which learning then only tightens.
        """
        question = request.question
        chosen = self._uncontradicted(question, candidates)
        if isinstance(chosen, Reason):
            return Choice(None, chosen)
        entry = chosen.entry
        group = [other.entry.id for other in candidates if other.entry.group == entry.group]
        objected = self._matcher.objection(question, entry.question) is not None
        verdict = self._matcher.verdict(question, entry.question, chosen.similarity, strictness)
        # To go past the fixed matcher takes answers that were judged alike in this namespace.
        servable = verdict.accepted or (len(group) > 1 and not strict)

        pool = self._pool(request, request_class, strictness, entry)
        with self._ledger.evidence(pool) as evidence:
            features = risk.features(
                chosen,
                candidates,
                objected=objected,
                entailment=verdict.entailment or 0.0,
                upsets=evidence.upsets(group),
            )
            match = PastMatch(entry.id, round(evidence.risk_of(features), 5), servable, features)
            allowed = budget.allowed_risk(evidence, min(other.entry.id for other in candidates))
            chance = 1.0 if self._shadow else budget.audit_share(evidence)

        trial = Trial(pool, entry, match, None)
        if not servable:
            return Choice(None, verdict.reason, memo=trial)
        if not allowed:
            detail = "too little evidence so far that hits would stay under max_error"
            return Choice(None, Reason("learning", detail), memo=trial)
        detail = f"risk {match.risk:.1%}, and up to {allowed:.1%} keeps hits under max_error"
        if match.risk > allowed:
            return Choice(None, Reason("over_budget", detail), memo=trial)
        reason = Reason("learned", f"{len(group)} of the nearest share this answer; {detail}")
        audit = not self._shadow and self.draw() < chance
        return Choice(chosen, reason, audit, trial._replace(audit_chance=chance))

    def observe(
        self,
        request: Request,
        choice: Choice,
        candidates: Sequence[Candidate],
        answer: Answer,
        entry_id: int | None,
    ) -> None:
        """`entry_id` is None for a hit that shadow mode withheld, whose answer is not stored."""
        if trial := choice.memo:
            near = [candidate.entry for candidate in candidates]
            self._backlog.submit(
                lambda: self._learn(request.question, trial, near, answer.text, entry_id or 0)
            )

    def grade(
        self, question: str, cached: Entry, fresh: Answer, done: Callable[[bool | None], None]
    ) -> None:
        """`done` is always called: with None if the judge fails or never gets to it."""
        self._backlog.submit(
            lambda: done(self._ask(question, cached.text, fresh.text)), lambda: done(None)
        )

    def served(self, hit_id: str, choice: Choice) -> None:
        if trial := choice.memo:
            self._ledger.record(trial.pool, trial.entry, trial.match, HitId.parse(hit_id).pair)

    def reported_wrong(self, hit_id: str) -> None:
        self._ledger.expect_report()

    def drain(self) -> None:
        self._backlog.drain()

    def close(self) -> None:
        self._backlog.close()

    def _uncontradicted(self, question: str, candidates: Sequence[Candidate]) -> Candidate | Reason:
        """Return the nearest entry whose group the question does not plainly conflict with."""
        groups: dict[int, list[Candidate]] = {}
        for candidate in candidates:
            groups.setdefault(candidate.entry.group, []).append(candidate)
        conflicts: list[Reason] = []
        for members in groups.values():
            found = [self._matcher.contradiction(question, m.entry.question) for m in members]
            # A group has one answer, so a wording that slips past the guards doesn't clear it.
            if not found[0] and 2 * found.count(None) > len(found):
                return members[0]
            conflicts += filter(None, found)
        return conflicts[0]

    def _pool(self, request: Request, name: str, strictness: Strictness, entry: Entry) -> str:
        # What the local judge found in short answers says nothing of those that it can't read.
        unread = isinstance(self._judge, LocalJudge) and len(entry.text) > SHORT
        return digest(request.scope.get("tenant", ""), name, repr(strictness), str(unread))

    def _learn(
        self, question: str, trial: Trial, near: Sequence[Entry], fresh: str, entry_id: int
    ) -> None:
        hearing = Hearing(lambda one, other: self._ask(question, one, other), fresh)
        same = hearing.same(trial.entry.text, expected=trial.match.risk < 0.5)
        match = trial.match._replace(outcome=Outcome.of(same), fresh_entry=entry_id)
        self._ledger.record(trial.pool, trial.entry, match)
        if trial.audit_chance:
            record_audit(self._store, trial.entry, same, trial.audit_chance, self._clock())
        if entry_id:
            sort_into_group(self._store, hearing, entry_id, near, self._clock())

    def _ask(self, question: str, cached: str, fresh: str) -> bool | None:
        ruling, reason = Ruling(None), "failed"
        started = time.perf_counter()
        try:
            with in_mode(Mode.JUDGE):
                ruling = self._judge(question, cached, fresh)
            reason = {True: "same", False: "different", None: "unknown"}[ruling.same]
        finally:
            seconds = time.perf_counter() - started
            self._emit(
                Event(
                    "judged",
                    reason,
                    seconds=seconds,
                    model_seconds=seconds,
                    model=ruling.model,
                    input_tokens=ruling.input_tokens,
                    output_tokens=ruling.output_tokens,
                )
            )
        self._silence = 0 if ruling.same is not None else self._silence + 1
        if self._silence >= _SILENCE:
            self._warn_once(
                f'The judge said "unknown" {_SILENCE} times running, so nothing is being learned. '
                "The local judge reads only JSON and short answers: pass a model as judge=."
            )
        return ruling.same

    def _failed(self, error: BaseException) -> None:
        # A provider's message may quote the prompt, so only our own are passed on.
        detail = str(error) if isinstance(error, SemcacheError) else type(error).__name__
        reason = "store_error" if isinstance(error, StoreError) else "judge_error"
        self._emit(Event("error", reason, detail))
        self._warn_once(f"A fresh answer could not be learned from ({reason}): {detail}", reason)

    def _fell_behind(self) -> None:
        self._warn_once(
            "The judge is slower than the misses, or hangs, so some answers go unjudged. If it "
            "hangs, semantic hits stop: give its client a timeout.",
            "behind",
        )

    def _warn_once(self, message: str, topic: str = "") -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            _log.warning("%s Logged once.", message)
