"""Takes each event: counts it, logs it the first time, and hands it to the app's hooks."""

import logging
import threading
import traceback
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence

from ..errors import ModelError, SemcacheError, StoreError
from ..primitives.forks import after_fork
from ..types import Note, Reason
from .events import Event, Hook
from .samples import KEPT
from .stats import tally

Prices = Mapping[str, tuple[float, float]]
"""For each model, the price of a million input tokens and of a million output tokens."""

log = logging.getLogger("semcache_integrations")

_ASKED_FOR = ("skipped", "uncached_class", "tool_call")


class Recorder:
    """Holds counts and samples until `flush`, so that a request never writes for their sake."""

    def __init__(self, hooks: Sequence[Hook], prices: Prices) -> None:
        self._hooks = hooks
        self._prices = prices
        self._logged: set[tuple[str, ...]] = set()
        self._after_fork()
        after_fork(self)

    def _after_fork(self) -> None:
        self._lock = threading.RLock()
        self._counts: defaultdict[str, float] = defaultdict(float)
        self._samples: deque[Note] = deque(maxlen=2 * KEPT)

    def emit(self, event: Event) -> None:
        if price := self._prices.get(event.model):
            cost = event.input_tokens * price[0] + event.output_tokens * price[1]
            event = event._replace(cost=cost / 1e6)
        with self._lock:
            tally(self._counts, event)
        if event.kind in ("bypass", "not_stored") and self._is_first(event.kind, event.reason):
            level = logging.INFO if event.reason in _ASKED_FOR else logging.WARNING
            # A fault has had its own line.
            if not event.reason.endswith("_error"):
                log.log(level, "Not cached (logged once). %s: %s", event.reason, event.detail)
        for hook in self._hooks:
            try:
                hook(event)
            except Exception as error:
                # Not an event, which would go to the same hook.
                with self._lock:
                    self._counts["error:hook_error"] += 1
                self.log_fault(error, "hook_error")

    def fault(self, error: Exception) -> Reason:
        """Count and log a fault that the app's call will not see."""
        reason = self.log_fault(error)
        self.emit(Event("error", reason.name, reason.detail))
        return reason

    def log_fault(self, error: Exception, name: str = "other_error") -> Reason:
        if isinstance(error, StoreError | ModelError):
            name = "store_error" if isinstance(error, StoreError) else "model_error"
        # The message of someone else's exception may quote the prompt, so give only its place.
        detail = str(error) if isinstance(error, SemcacheError) else _whereabouts(error)
        if self._is_first(name, type(error).__name__):
            log.warning("Going on despite a fault (logged once). %s: %s", name, detail)
        return Reason(name, detail)

    def keep(self, sample: Note) -> None:
        with self._lock:
            self._samples.append(sample)

    def pending(self) -> dict[str, float]:
        with self._lock:
            return dict(self._counts)

    def flush(
        self,
        add_counts: Callable[[Mapping[str, float]], None],
        add_notes: Callable[[Sequence[Note], int], None],
    ) -> None:
        """One thread at a time. Counts that cannot be written wait for the next flush."""
        if counts := self.pending():
            add_counts(counts)
            with self._lock:
                for name, value in counts.items():
                    self._counts[name] -= value
                    if not self._counts[name]:
                        del self._counts[name]
        with self._lock:
            samples = list(self._samples)
            self._samples.clear()
        if samples:
            add_notes(samples, KEPT)

    def _is_first(self, *what: str) -> bool:
        with self._lock:
            first = what not in self._logged
            self._logged.add(what)
        return first


def _whereabouts(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    return type(error).__name__ + "".join(f" at {at.filename}:{at.lineno}." for at in frames[-1:])
