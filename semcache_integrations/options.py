"""Checks the cache's options, and works out what they mean for each request class."""

import math
import os
import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from inspect import iscoroutinefunction
from numbers import Integral, Real
from typing import Any

from .errors import ConfigurationError
from .matching import Matcher
from .policy import RequestClass
from .primitives.digest import digest
from .scope import folded
from .telemetry.events import Hook
from .telemetry.recorder import Prices
from .types import Entry, Strictness

# The app may have seeded the shared generator, and a fork would copy one of our own.
_random = random.SystemRandom()


@dataclass(frozen=True)
class Options:
    ttl: float | None
    ttl_jitter: float
    stale_while_revalidate: float
    max_entries: int | None
    max_wait: float
    shadow: bool
    strictness: Strictness | None
    prices: Prices
    hooks: tuple[Hook, ...]
    max_error: float | None
    judge: Any
    ignore: frozenset[str]
    """Folded. Ask `ignores`."""
    read_only_tools: frozenset[str]

    def ignores(self, name: str) -> bool:
        """Whether `ignore=` names this variable, field or header, in any spelling."""
        return folded(name) in self.ignore

    def __post_init__(self) -> None:
        if self.ttl is not None:
            _require("ttl", self.ttl, "seconds, zero or more, or None to never expire")
        if self.max_entries is not None:
            advice = "a whole number, zero or more, or None for no cap"
            _require("max_entries", self.max_entries, advice, kind=Integral)
        _require("ttl_jitter", self.ttl_jitter, "a share from 0 to 1", most=1)
        _require("stale_while_revalidate", self.stale_while_revalidate, "seconds, zero or more")
        _require("max_wait", self.max_wait, "seconds, from zero to a day", most=86400)
        if self.max_error is not None:
            _require("max_error", self.max_error, "a share of hits, such as 0.03", most=1)
        if not isinstance(self.shadow, bool):
            raise ConfigurationError(f"shadow is {self.shadow!r}. Pass True or False.")
        if not all(callable(hook) and not iscoroutinefunction(hook) for hook in self.hooks):
            raise ConfigurationError("on_event is wrong. Pass a plain function, or a list of them.")
        advice = '{"model": (input, output)}, with the prices of a million tokens'
        if not isinstance(self.prices, Mapping):
            raise ConfigurationError(f"prices is {self.prices!r}. Pass {advice}.")
        for model, price in self.prices.items():
            if not isinstance(price, tuple | list) or len(price) != 2:
                raise ConfigurationError(f"The price of {model} is {price!r}. Pass {advice}.")
            for amount in price:
                _require(f"A price of {model}", amount, advice)


def as_names(given: str | Iterable[str], option: str) -> frozenset[str]:
    """A bare string is one name, not one for each letter."""
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for name in names:
        if not isinstance(name, str) or not folded(name):
            what = repr(name) if isinstance(name, str) else f"a {type(name).__name__}"
            raise ConfigurationError(f"{option} holds {what}. Pass a list of names.")
    return frozenset(names)


def chosen_strictness(
    strictness: Strictness | str | os.PathLike[str] | None, threshold: float | None
) -> Strictness | None:
    if isinstance(strictness, str | os.PathLike):
        strictness = Strictness.load(strictness)
    if not isinstance(strictness, Strictness | None):
        raise ConfigurationError(
            f"strictness is {strictness!r}. Pass Strictness(similarity=..., entailment=...), "
            "or the path of a file that `semcache calibrate` saved."
        )
    if threshold is None:
        return strictness
    if strictness and strictness.similarity is not None:
        raise ConfigurationError("threshold and strictness both set the similarity. Pass one.")
    return replace(strictness or Strictness(), similarity=threshold)


class Terms:
    """The settings as they hold for one request class."""

    def __init__(self, settings: Options, request_class: RequestClass, matcher: Matcher) -> None:
        self.name = request_class.name
        self.exact_only = request_class.exact_only
        self.ttl = request_class.ttl_or(settings.ttl)
        self._settings = settings
        chosen = _overlaid(settings.strictness, request_class.strictness)
        self.is_chosen = chosen is not None
        self.strictness = matcher.resolve(chosen)
        self.proof = digest(self.name, repr(self.strictness))
        self._embedder = matcher.embedder_id

    def space(self, namespace: str) -> str:
        """Classes keep apart, or a lax one would serve what a strict one stored."""
        return digest(namespace, self.name, self._embedder)

    def lifetime(self, now: float) -> tuple[float | None, float | None]:
        """Return when an answer made now expires, and when the store may forget it."""
        if self.ttl is None or self.ttl == math.inf:
            return None, None
        expires_at = now + self.ttl * (1 - self._settings.ttl_jitter * _random.random())
        return expires_at, min(expires_at + self._settings.stale_while_revalidate, 1e15)

    def is_fresh(self, entry: Entry, now: float) -> bool:
        """A TTL that was shortened since the entry was written holds for it too."""
        return entry.is_fresh(now) and (self.ttl is None or now < entry.created_at + self.ttl)


def _overlaid(base: Strictness | None, own: Strictness | None) -> Strictness | None:
    """What a class leaves unset is the cache's, not the models' default, which may be laxer."""
    if base is None or own is None:
        return own or base
    return replace(
        own,
        similarity=base.similarity if own.similarity is None else own.similarity,
        entailment=base.entailment if own.entailment is None else own.entailment,
    )


def _require(
    name: str, value: object, advice: str, most: float = math.inf, kind: Any = Real
) -> None:
    if isinstance(value, bool) or not isinstance(value, kind) or not 0 <= float(value) <= most:
        raise ConfigurationError(f"{name} is {value!r}. Pass {advice}.")
