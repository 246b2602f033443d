import json
import subprocess
import sys

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from semcache_integrations import Answer, Request
from semcache_integrations.telemetry import recorder, samples
from semcache_integrations.telemetry.otel import OpenTelemetryHook
from tests.core.asking import QUESTION, REWORDED, Model

TRAP = "How do I reset my password manager?"


def test_stats_add_up_what_happened(make_cache):
    cache = make_cache(prices={"m": (2.0, 10.0)})
    answer = Answer("Stored.", input_tokens=1000, output_tokens=100)
    cache.admit(cache.lookup(Request(QUESTION, model="m")), answer)
    for question in (QUESTION, REWORDED, TRAP, "What is the weather today?"):
        cache.lookup(Request(question, model="m"))
    stats = cache.stats()
    assert (stats.requests, stats.exact_hits, stats.semantic_hits, stats.hit_rate) == (5, 1, 1, 0.4)
    assert (sum(stats.misses.values()), stats.bypasses) == (2, {"time_sensitive": 1})
    assert (stats.model_calls, stats.model_calls_saved) == (3, 2)
    assert (stats.input_tokens_saved, stats.output_tokens_saved) == (2000, 200)
    assert stats.cost_saved == pytest.approx(0.006)
    assert min(stats.similarity_hits) > max(stats.similarity_misses) > 0.7
    assert json.loads(json.dumps(stats.as_dict()))["entries"] == 1
    assert cache.stats() == stats


def test_a_process_that_never_closes_its_cache_is_still_counted(make_cache, tmp_path):
    program = (
        "import sys, semcache_integrations as s; cache = s.SemanticCache(sys.argv[1]);"
        "cache.get_or_compute('What is the weather today?', str)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "a.db"], check=True)
    assert make_cache(tmp_path / "a.db").stats().requests == 1


def test_a_hook_that_raises_fails_no_call(make_cache, events):
    cache = make_cache(on_event=[lambda event: 1 / 0, events.append])
    assert cache.get_or_compute(QUESTION, Model()) == "Answer 1."
    assert [event.kind for event in events] == ["miss", "stored"]
    assert cache.stats().errors == {"hook_error": 2}


def test_shadow_mode_calls_the_model_and_records_both_answers(make_cache):
    cache, model = make_cache(shadow=True, judge=lambda question, a, b: a == b), Model()
    answers = [cache.get_or_compute(each, model) for each in (QUESTION, REWORDED)]
    cache.get_or_compute(QUESTION, lambda: "Answer 1.")
    cache.drain()
    assert answers == ["Answer 1.", "Answer 2."]
    assert [(s.question, s.cached_answer, s.fresh_answer, s.agreed) for s in cache.samples()] == [
        (REWORDED, "Answer 1.", "Answer 2.", False),
    ]
    stats = cache.stats()
    assert (stats.hits, stats.entries, stats.shadow_hits) == (0, 1, 2)
    assert (stats.shadow_agreed, stats.shadow_disagreed) == (1, 1)


def test_shadow_mode_counts_what_it_would_have_saved(make_cache):
    cache = make_cache(shadow=True, prices={"m": (2.0, 10.0)}, judge=lambda *texts: True)
    for question in (QUESTION, QUESTION, REWORDED):
        answer = Answer("Stored.", input_tokens=1000, output_tokens=100)
        cache.admit(cache.lookup(Request(question, model="m")), answer)
    stats = cache.stats()
    assert (stats.shadow_tokens, stats.shadow_cost) == (2200, pytest.approx(0.006))
    assert (stats.input_tokens_saved, stats.cost_saved) == (0, 0)


def test_a_fresh_answer_leaves_the_sample_when_its_own_source_is_invalidated(make_cache, tmp_path):
    cache = make_cache(tmp_path / "a.db", shadow=True)
    cache.admit(cache.lookup(Request(QUESTION)), Answer("Stored.", sources=("faq",)))
    cache.admit(cache.lookup(Request(REWORDED)), Answer("Withdrawn.", sources=("memo",)))
    cache.drain()
    assert [sample.fresh_answer for sample in cache.samples()] == ["Withdrawn."]
    cache.invalidate("memo")
    assert cache.samples() == []
    assert not any(b"Withdrawn" in file.read_bytes() for file in tmp_path.iterdir())


def test_the_local_judge_is_not_counted_as_a_model_call(make_cache):
    cache = make_cache(shadow=True)
    for _ in range(2):
        cache.get_or_compute(QUESTION, lambda: "The same.")
    cache.drain()
    assert (cache.stats().judge_calls, cache.stats().model_calls_saved) == (1, 0)


@pytest.mark.parametrize(
    "end",
    [
        lambda cache, clock: cache.invalidate("faq"),
        lambda cache, clock: cache.invalidate(scope={"tenant": "acme"}),
        lambda cache, clock: clock.advance(samples.LIFETIME),
    ],
)
def test_samples_expire_and_go_with_their_entry(make_cache, clock, end):
    cache = make_cache(clock=clock, ttl=None)
    with cache.scope(tenant="acme"):
        for question in (QUESTION, REWORDED, TRAP):
            cache.get_or_compute(question, Model(), sources="faq")
    assert {(s.outcome, s.question, s.cached_question) for s in cache.samples()} == {
        ("hit", REWORDED, QUESTION),
        ("near_miss", TRAP, QUESTION),
    }
    end(cache, clock)
    assert cache.samples() == []


def test_samples_are_bounded(make_cache, monkeypatch):
    monkeypatch.setattr(recorder, "KEPT", 3)
    cache = make_cache(shadow=True, judge=lambda *texts: False)
    for _ in range(8):
        cache.get_or_compute(QUESTION, lambda: "long " * 1000)
        cache.drain()
    assert [len(sample.fresh_answer) for sample in cache.samples()] == [samples.LONGEST] * 3


async def test_opentelemetry_gets_spans_and_metrics_without_any_text(make_cache):
    reader, exporter, tracing = InMemoryMetricReader(), InMemorySpanExporter(), TracerProvider()
    tracing.add_span_processor(SimpleSpanProcessor(exporter))
    cache = make_cache(on_event=OpenTelemetryHook(MeterProvider([reader]), tracing))
    with tracing.get_tracer("app").start_as_current_span("app") as app, cache.scope(tenant="acme"):
        cache.get_or_compute(QUESTION, Model())
        await cache.alookup(Request(TRAP))
        cache.get_or_compute(REWORDED, Model())
    spans = exporter.get_finished_spans()[:-1]
    assert [span.attributes["semcache.kind"] for span in spans] == ["miss", "miss", "hit"]
    assert {span.parent.span_id for span in spans} == {app.context.span_id}
    exported = reader.get_metrics_data().to_json() + "".join(span.to_json() for span in spans)
    assert all(name in exported for name in ("semcache.lookup.duration", "semcache.similarity"))
    assert not any(word in exported for word in ("password", "manager", "acme"))
