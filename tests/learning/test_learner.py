"""The learner inside a real cache. The models are stand-ins, so that traffic is cheap to make."""

import itertools
import logging
import multiprocessing
import random
import subprocess
import sys
import threading
import zlib

import numpy as np
import pytest

from semcache_integrations import Answer, ConfigurationError, Hit, Miss, Request, SemanticCache
from semcache_integrations.learning import budget
from tests.redis_server import RedisServer, require_server

TOPICS = ("garden", "kitchen", "library", "harbour", "museum", "station")
NEW_TOPICS = ("bridge", "castle")
WORDS = "apple bread chair cloud dance flower glass horse island jacket lemon music night ocean"
WORDS = (WORDS + " paper river stone table water window").split()


class TopicEmbeddings:
    """Questions about one topic have a cosine near 0.85, too low for the fixed matcher."""

    model = "topics"

    def embed_query(self, text):
        topic = next(word for word in (*TOPICS, *NEW_TOPICS) if word in text)
        centre, own = (
            np.random.default_rng(zlib.crc32(seed.encode())).standard_normal(256)
            for seed in (topic, text)
        )
        return (centre + 0.42 * own).tolist()


def equal(question, cached, fresh):
    return cached == fresh


class App:
    def __init__(self, cache, seed=0):
        self.cache = cache
        cache._pipeline.learner.draw = random.Random(seed).random
        wordings = list(itertools.permutations(WORDS, 3))
        random.Random(seed).shuffle(wordings)
        self._wordings = iter(wordings)

    def ask(self, question, answer, drain=True, **request):
        decision = self.cache.lookup(Request(question, **request))
        if isinstance(decision, Miss):
            self.cache.admit(decision, Answer(answer, sources=(answer,)))
            if drain:
                self.cache.drain()
        return decision

    def traffic(self, count, topics=TOPICS, answer=str, **options):
        """Return the hits, each with whether it was right."""
        hits = []
        for topic in itertools.islice(itertools.cycle(topics), count):
            question = "What is the {} {} {} for in the {}?".format(*next(self._wordings), topic)
            truth = answer(topic)
            if isinstance(found := self.ask(question, truth, **options), Hit):
                hits.append((found, found.entry.text == truth))
        return hits


@pytest.fixture
def make_app(make_cache, clock):
    seeds = itertools.count()

    def make(*store, **options):
        defaults = {"max_error": 0.1, "judge": equal, "clock": clock, "verifier": lambda a, b: 0.1}
        cache = make_cache(*store, embedder=TopicEmbeddings(), **defaults | options)
        return App(cache, next(seeds))

    return make


@pytest.fixture
def server(tmp_path):
    require_server()
    with RedisServer(tmp_path) as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def location(request, tmp_path):
    if request.param == "redis":
        return request.getfixturevalue("server").url + "?socket_timeout=10"
    return tmp_path / "answers.db"


@pytest.fixture
def trained(location, make_app):
    app = make_app(location)
    app.traffic(80)
    assert len(app.traffic(12)) >= 9
    return app


@pytest.mark.parametrize("max_error", [0, 1, 3, -0.1, float("nan"), "0.03", True])
def test_a_budget_that_is_not_a_share_fails_at_construction(max_error):
    with pytest.raises(ConfigurationError, match="max_error"):
        SemanticCache(max_error=max_error)


def test_it_starts_cautious_then_serves_what_the_fixed_matcher_would_not(make_app):
    app = make_app()
    assert app.traffic(24) == []
    assert app.cache.stats().wrong_hit_rate is None
    hits = app.traffic(300)
    assert len(hits) > 240
    assert all(right and hit.reason.name == "learned" for hit, right in hits)
    stats = app.cache.stats()
    assert 3 < stats.audits == stats.wrong_hit_rate.judged < 40
    assert stats.wrong_hit_rate.low == stats.wrong_hit_rate.rate == 0 < stats.wrong_hit_rate.high
    assert stats.model_calls_saved == len(hits) - stats.judge_calls
    assert stats.judge_calls <= 3 * stats.model_calls


def test_questions_that_look_alike_and_have_their_own_answers_are_never_served(make_app):
    answers = map(str, itertools.count())
    assert make_app().traffic(150, answer=lambda topic: next(answers)) == []


def test_it_stops_when_the_answers_drift_and_the_stats_show_it(trained):
    answers = map(str, itertools.count())
    wrong = trained.traffic(150, answer=lambda topic: next(answers))
    assert len(wrong) < 80
    assert trained.traffic(60, answer=lambda topic: next(answers)) == []
    measured = trained.cache.stats().wrong_hit_rate
    assert 0.1 < measured.rate <= measured.high


def test_a_new_topic_must_earn_its_own_evidence(trained):
    assert trained.traffic(14, NEW_TOPICS) == []
    assert trained.traffic(60, NEW_TOPICS)


def test_one_tenants_evidence_does_not_loosen_anothers_cache(make_app):
    app = make_app()
    app.traffic(4, TOPICS[:1], scope={"tenant": "quiet"})
    assert app.traffic(100, scope={"tenant": "busy"})
    assert app.traffic(8, TOPICS[:1], scope={"tenant": "quiet"}) == []


def test_a_strictness_that_the_user_set_is_never_loosened(make_app):
    assert make_app(threshold=0.99).traffic(120) == []


@pytest.mark.parametrize(
    ("known", "opposite"), [("enable", "disable"), ("wait 30 seconds for", "wait 300 seconds for")]
)
def test_a_plain_contradiction_is_not_served_whatever_was_learned(make_app, known, opposite):
    app = make_app()
    for word in WORDS[:10]:
        app.ask(f"How do I {known} the {word} in the bridge?", "bridge")
    app.traffic(120)
    app.cache._pipeline.learner.draw = lambda: 1.0
    assert isinstance(app.ask(f"How do I {known} the lamp in the bridge?", "bridge"), Hit)
    assert isinstance(app.ask(f"How do I {opposite} the lamp in the bridge?", "other"), Miss)


def test_what_it_learned_is_shared_and_survives_a_restart(trained, make_app, location):
    assert len(make_app(location).traffic(12)) >= 9
    trained.cache.close()
    assert len(make_app(location).traffic(12)) >= 9


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_drift_that_another_process_finds_stops_this_one_at_once(trained):
    def find_drift():
        answers = map(str, itertools.count())
        App(trained.cache, seed=99).traffic(150, answer=lambda topic: next(answers))

    other = multiprocessing.get_context("fork").Process(target=find_drift, daemon=True)
    other.start()
    other.join(120)
    assert other.exitcode == 0
    assert trained.traffic(6) == []
    assert trained.cache.stats().wrong_hit_rate.rate > 0.1


@pytest.mark.parametrize("loss", ["flush", "old snapshot"])
def test_it_starts_cautious_again_when_redis_loses_data(server, make_app, loss):
    app = make_app(server.url + "?socket_timeout=10")
    assert app.traffic(80)
    server.admin.save()
    server.admin.flushall() if loss == "flush" else server.restart()
    assert app.traffic(24) == []
    assert app.traffic(80)


def test_evidence_of_entries_that_went_is_not_used_for_long(make_app, clock):
    app = make_app()
    app.traffic(3, NEW_TOPICS[:1])
    app.traffic(80)
    assert app.traffic(4, NEW_TOPICS[:1])
    app.cache.invalidate(sources=TOPICS)
    clock.advance(300)
    assert app.traffic(4, NEW_TOPICS[:1]) == []


@pytest.mark.parametrize("how", ["clear", "invalidate", "expire"])
def test_what_it_learned_goes_with_the_entries(trained, clock, how):
    trained.traffic(100)
    assert trained.cache.stats().wrong_hit_rate
    if how == "clear":
        trained.cache.clear()
    elif how == "invalidate":
        trained.cache.invalidate(sources=TOPICS)
    else:
        clock.advance(86401)
    assert trained.cache.stats().wrong_hit_rate is None
    assert trained.traffic(24) == []


@pytest.mark.parametrize("elsewhere", [False, True])
def test_feedback_tightens_whichever_process_takes_it(
    trained, make_cache, clock, location, elsewhere
):
    hits = trained.traffic(12)
    desk = make_cache(location, clock=clock) if elsewhere else trained.cache
    for hit, _ in hits:
        desk.report_wrong(hit.id)
    clock.advance(11 * elsewhere)
    assert trained.traffic(12) == []


@pytest.mark.parametrize("judge", [lambda *_: None, lambda *_: 1 / 0])
def test_with_no_verdicts_only_exact_hits_are_served_and_it_says_so_once(make_app, caplog, judge):
    app = make_app(judge=judge)
    with caplog.at_level(logging.WARNING):
        assert app.traffic(80) == []
    assert sum("judge" in record.getMessage() for record in caplog.records) == 1
    app.ask("What is in the garden?", "Roses.")
    assert isinstance(app.ask("What is in the garden?", "Roses."), Hit)


def test_serving_stops_while_the_judge_hangs_and_resumes_after(make_app, caplog):
    working = threading.Event()
    working.set()
    app = make_app(judge=lambda *texts: working.wait() and equal(*texts))
    app.traffic(80)
    working.clear()
    assert 0 < len(app.traffic(150, drain=False)) <= budget.MAX_UNCHECKED
    app.traffic(64, drain=False)
    assert caplog.text.count("or hangs") == 1
    working.set()
    app.cache.drain()
    app.cache._pipeline.learner.draw = lambda: 0.5
    assert len(app.traffic(12)) >= 9


def test_a_hung_judge_does_not_keep_the_process_from_ending():
    script = """
import threading
from semcache_integrations import SemanticCache
entered = threading.Event()
judge = lambda *_: (entered.set(), threading.Event().wait())
cache = SemanticCache(shadow=True, judge=judge)
for _ in range(2):
    cache.get_or_compute('{"id": 1}', lambda: "One.")
assert entered.wait(30)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_shadow_mode_learns_without_serving(location, make_app):
    shadow = make_app(location, shadow=True)
    assert shadow.traffic(100) == []
    stats = shadow.cache.stats()
    assert stats.shadow_agreed == stats.shadow_hits == stats.wrong_hit_rate.judged > 30
    assert len(make_app(location).traffic(12)) >= 9


def test_a_shadow_hit_is_sampled_even_if_the_judge_fails(make_cache):
    app = App(make_cache(shadow=True, judge=lambda *_: 1 / 0))
    app.ask("How do I reset my password?", "In the settings.")
    app.ask("how can I reset my password", "In the settings.")
    assert app.cache.stats().errors == {"judge_error": 1}
    assert [(each.outcome, each.agreed) for each in app.cache.samples()] == [("shadow", None)]
