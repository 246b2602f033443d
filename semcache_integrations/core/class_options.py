"""The cache's options as they hold for one request class."""

import math
import random
from dataclasses import replace

from ..matching import Matcher
from ..options import Options
from ..policy import RequestClass
from ..primitives.digest import digest
from ..types import Entry, Strictness

CLOCK_SKEW = 60.0
"""Seconds by which an entry may be dated in the future, since hosts' clocks differ."""

# The app may have seeded the shared generator, and a fork would copy one of our own.
_random = random.SystemRandom()


class ClassOptions:
    def __init__(self, options: Options, request_class: RequestClass, matcher: Matcher) -> None:
        self.name = request_class.name
        self.exact_only = request_class.exact_only
        self.ttl = request_class.ttl_or(options.ttl)
        self._options = options
        chosen = _overlaid(options.strictness, request_class.strictness)
        self.is_chosen = chosen is not None
        self.strictness = matcher.resolve(chosen)
        # Raise the number when a pair must pass a new check, so that old aliases are verified anew.
        self.proof = digest("2", self.name, repr(self.strictness))
        self._embedder = matcher.embedder_id

    def space(self, namespace: str) -> str:
        """Classes keep apart, or a lax one would serve what a strict one stored."""
        return digest(namespace, self.name, self._embedder)

    def expiry(self, now: float) -> float | None:
        if self.ttl is None or self.ttl == math.inf:
            return None
        return now + self.ttl * (1 - self._options.ttl_jitter * _random.random())

    def keep_until(self, entry: Entry) -> float | None:
        if entry.expires_at is None:
            return None
        return min(entry.expires_at + self._options.stale_while_revalidate, 1e15)

    def is_fresh(self, entry: Entry, now: float, grace: float = 0.0) -> bool:
        """A TTL that was shortened since the entry was written holds for it too."""
        within_ttl = self.ttl is None or now - grace < entry.created_at + self.ttl
        return within_ttl and entry.is_fresh(now - grace) and entry.created_at <= now + CLOCK_SKEW


def _overlaid(base: Strictness | None, own: Strictness | None) -> Strictness | None:
    """What a class leaves unset is the cache's, not the models' default, which may be laxer."""
    if base is None or own is None:
        return own or base
    return replace(
        own,
        similarity=base.similarity if own.similarity is None else own.similarity,
        entailment=base.entailment if own.entailment is None else own.entailment,
    )
