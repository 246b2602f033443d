"""OpenTelemetry metrics and spans: `SemanticCache(on_event=OpenTelemetryHook())`."""

import time

from ..errors import MissingExtraError
from .events import Event

try:
    from opentelemetry import metrics, trace
except ImportError as error:
    raise MissingExtraError("otel") from error

_SECONDS = [0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0]
_COSINES = [0.7, 0.75, 0.8, 0.85, 0.9, 0.925, 0.95, 0.975, 0.99]


class OpenTelemetryHook:
    """Labels are kinds, layers and reasons' names: never a prompt, a tenant or an id."""

    def __init__(
        self,
        meter_provider: metrics.MeterProvider | None = None,
        tracer_provider: trace.TracerProvider | None = None,
    ) -> None:
        self._tracer = trace.get_tracer("semcache_integrations", tracer_provider=tracer_provider)
        meter = metrics.get_meter("semcache_integrations", meter_provider=meter_provider)
        self._events = meter.create_counter("semcache.events", "{event}")
        self._duration = meter.create_histogram(
            "semcache.lookup.duration", "s", explicit_bucket_boundaries_advisory=_SECONDS
        )
        self._similarity = meter.create_histogram(
            "semcache.similarity", "1", explicit_bucket_boundaries_advisory=_COSINES
        )
        # They can fall, since the judge's calls count against them.
        self._tokens = meter.create_up_down_counter("semcache.saved.tokens", "{token}")
        self._seconds = meter.create_up_down_counter("semcache.saved.time", "s")
        self._cost = meter.create_up_down_counter("semcache.saved.cost")

    def __call__(self, event: Event) -> None:
        labels = {"semcache.kind": event.kind, "semcache.reason": event.reason}
        if event.layer:
            labels["semcache.layer"] = event.layer
        self._events.add(event.count, labels)
        if event.kind in ("hit", "judged"):
            sign = 1 if event.kind == "hit" else -1
            self._tokens.add(sign * event.input_tokens, {"gen_ai.token.type": "input"})
            self._tokens.add(sign * event.output_tokens, {"gen_ai.token.type": "output"})
            self._seconds.add(sign * event.model_seconds)
            self._cost.add(sign * event.cost)
        if event.kind in ("hit", "miss", "bypass"):
            self._duration.record(event.seconds, labels)
            now = time.time_ns()
            span = self._tracer.start_span(
                "semcache.lookup", attributes=labels, start_time=now - int(event.seconds * 1e9)
            )
            if event.similarity is not None:
                self._similarity.record(max(event.similarity, 0.0), labels)
                span.set_attribute("semcache.similarity", event.similarity)
            span.end(now)
