"""The cache's options, checked."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from inspect import iscoroutinefunction
from numbers import Integral, Real
from typing import Any

from .errors import ConfigurationError
from .scope import folded
from .telemetry.events import Hook
from .telemetry.recorder import Prices
from .types import Strictness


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
    require_tenant: bool | None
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
        if not isinstance(self.require_tenant, bool | None):
            raise ConfigurationError(
                f"require_tenant is {self.require_tenant!r}. Pass True, False or None."
            )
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


def _require(
    name: str, value: object, advice: str, most: float = math.inf, kind: Any = Real
) -> None:
    if isinstance(value, bool) or not isinstance(value, kind) or not 0 <= float(value) <= most:
        raise ConfigurationError(f"{name} is {value!r}. Pass {advice}.")
