"""What a replay's hits are worth, at the prices that the user gives."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from statistics import fmean

from ..errors import ConfigurationError
from .display import dollars, duration, percent, share
from .traffic import LoggedCall

_DAY = 86_400
_SHORTEST_LOG = 3_600


@dataclass(frozen=True, slots=True)
class Costs:
    call_cost: float | None = None
    """US dollars for one model call, where `prices` doesn't say."""
    prices: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """By model, US dollars per million input and output tokens. The log must count tokens."""
    lookup_cost: float = 0.0
    """US dollars for one lookup: what running the cache costs, over its requests."""
    call_seconds: float | None = None
    """How long one model call takes."""
    requests_per_day: float | None = None
    """By default, the rate that the log's timestamps show."""

    def __post_init__(self) -> None:
        amounts = [(f.name, getattr(self, f.name)) for f in fields(self) if f.name != "prices"]
        amounts += [("a price", price) for pair in self.prices.values() for price in pair]
        for name, amount in amounts:
            if not isinstance(amount, int | float | None) or not 0 <= (amount or 0) < math.inf:
                raise ConfigurationError(f"{name} is {amount!r}. Pass a number of 0 or more.")

    def of(self, call: LoggedCall) -> float | None:
        """What the model charges for this call. None if no price was given at all."""
        price = self.prices.get(call.model)
        if price and call.input_tokens is not None and call.output_tokens is not None:
            return (call.input_tokens * price[0] + call.output_tokens * price[1]) / 1e6
        if self.prices and self.call_cost is None:
            lack = "no token counts" if price else "no price"
            raise ConfigurationError(
                f"A call to the model {call.model!r} has {lack}. Prices need the columns model, "
                "input_tokens and output_tokens. Or give a flat --call-cost for such calls."
            )
        return self.call_cost


@dataclass(frozen=True, slots=True)
class Savings:
    """Each figure is None without the costs that it needs. Money is in US dollars."""

    break_even_hit_rate: float | None
    saving_per_1000: float | None
    daily_saving: float | None
    requests_per_day: float | None
    mean_seconds: float | None
    """A request's mean latency with the cache."""
    mean_seconds_uncached: float | None
    latency_break_even_hit_rate: float | None

    def rows(self) -> list[tuple[str, str]]:
        rows = []
        if self.saving_per_1000 is not None:
            rows.append(("Break-even hit rate", percent(self.break_even_hit_rate)))
            rows.append(("Saving", f"{dollars(self.saving_per_1000)} per 1,000 requests"))
            daily = "unknown: pass --requests-per-day"
            if self.daily_saving is not None:
                daily = f"{dollars(self.daily_saving)} at {self.requests_per_day:,.0f} requests"
            rows.append(("Daily saving", daily))
        if self.mean_seconds is not None and self.mean_seconds_uncached is not None:
            times = f"{duration(self.mean_seconds)}, against {duration(self.mean_seconds_uncached)}"
            even = percent(self.latency_break_even_hit_rate)
            rows.append(("Mean latency", f"{times} uncached (even at {even} hits)"))
        return rows


def savings(
    costs: Costs, calls: Sequence[LoggedCall], hits: Sequence[bool], lookup: float, span: float
) -> Savings:
    """`lookup` is the mean time of one, and `span` the log's, in seconds."""
    per_day = costs.requests_per_day
    if per_day is None and span >= _SHORTEST_LOG:
        per_day = (len(calls) - 1) / span * _DAY
    charges = [charge for call in calls if (charge := costs.of(call)) is not None]
    saving = break_even = None
    if charges:
        saved = sum(charge for charge, hit in zip(charges, hits, strict=True) if hit)
        saving = saved / len(calls) - costs.lookup_cost
        break_even = share(costs.lookup_cost, fmean(charges))
    model_seconds = costs.call_seconds
    return Savings(
        break_even_hit_rate=break_even,
        saving_per_1000=None if saving is None else saving * 1000,
        daily_saving=None if saving is None or per_day is None else saving * per_day,
        requests_per_day=per_day,
        mean_seconds=None if model_seconds is None else lookup + (1 - fmean(hits)) * model_seconds,
        mean_seconds_uncached=model_seconds,
        latency_break_even_hit_rate=share(lookup, model_seconds or 0),
    )
