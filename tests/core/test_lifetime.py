"""Expiry, the cap, invalidation, the kill switch and feedback."""

import enum

import pytest

from semcache_integrations import Answer, ConfigurationError, Hit, Miss, Request, RequestClass
from tests.core.asking import QUESTION, REWORDED, HashedEmbeddings, Model, never


def test_reading_does_not_extend_ttl(make_cache, clock):
    cache, model = make_cache(ttl=100, ttl_jitter=0, clock=clock), Model()
    cache.get_or_compute(QUESTION, model)
    clock.advance(99)
    assert cache.get_or_compute(REWORDED, never) == cache.get_or_compute(QUESTION, never)
    clock.advance(1)
    assert cache.get_or_compute(REWORDED, model) == "Answer 2."
    assert cache.stats().evictions == {"expired": 1}


def test_an_entry_dated_in_the_future_is_replaced(make_cache, clock):
    cache, model = make_cache(clock=clock), Model()
    cache.get_or_compute(QUESTION, model)
    clock.advance(-5)
    assert cache.get_or_compute(QUESTION, never), "Hosts' clocks differ a little."
    clock.advance(-365 * 86400)
    assert cache.get_or_compute(QUESTION, model) == cache.get_or_compute(QUESTION, never)
    assert model.calls == 2


def test_jitter_only_shortens(make_cache, clock):
    cache = make_cache(ttl=100, ttl_jitter=0.5, clock=clock, embedder=HashedEmbeddings())
    for n in range(60):
        cache.get_or_compute(f"What is item {n}?", Model())
    left = []
    for step in (49.9, 25, 25.1):
        clock.advance(step)
        left.append(cache.stats().entries)
    assert 60 == left[0] > left[1] > left[2] == 0


@pytest.mark.parametrize("option", [{"ttl": 0}, {"max_entries": 0}])
def test_zero_is_a_value(make_cache, option):
    cache, model = make_cache(**option), Model()
    assert cache.get_or_compute(QUESTION, model) != cache.get_or_compute(QUESTION, model)


def test_a_shorter_ttl_holds_for_what_is_already_stored(make_cache, tmp_path, clock):
    model = Model()
    make_cache(tmp_path / "a.db", ttl=None, clock=clock).get_or_compute(QUESTION, model)
    clock.advance(1e9)
    assert make_cache(tmp_path / "a.db", ttl=None, clock=clock).get_or_compute(QUESTION, never)
    cache = make_cache(tmp_path / "a.db", ttl=60, clock=clock)
    assert cache.get_or_compute(REWORDED, model) == "Answer 2."


def test_the_cap_drops_the_least_recently_used_of_any_namespace(make_cache):
    cache = make_cache(max_entries=2)
    for name in "abac":
        cache.get_or_compute(QUESTION, Model(), model=name)
    assert cache.get_or_compute(QUESTION, never, model="a")
    assert cache.get_or_compute(QUESTION, never, model="c")
    assert (cache.stats().entries, cache.stats().evictions) == (2, {"capacity": 1})


def test_a_smaller_cap_applies_once_the_cache_serves(make_cache, tmp_path):
    first = make_cache(tmp_path / "a.db")
    for name in "abcde":
        first.get_or_compute(QUESTION, Model(), model=name)
    first.close()
    second = make_cache(tmp_path / "a.db", max_entries=2)
    assert (second.invalidate("nothing"), second.stats().entries) == (0, 5)
    assert second.get_or_compute(REWORDED, never, model="e")
    assert second.stats().entries == 2


def test_one_caller_revalidates_while_the_others_get_the_stale_answer(make_cache, clock):
    cache = make_cache(ttl=10, stale_while_revalidate=100, clock=clock)
    cache.get_or_compute(QUESTION, lambda: "Old.")
    clock.advance(50)
    meanwhile = []

    def model():
        meanwhile.append(cache.get_or_compute(QUESTION, never))
        return "New."

    assert (cache.get_or_compute(QUESTION, model), meanwhile) == ("New.", ["Old."])
    assert cache.get_or_compute(REWORDED, never) == "New."
    clock.advance(111)
    leader = cache.lookup(Request(QUESTION))
    assert isinstance(leader, Miss)
    assert isinstance(cache.lookup(Request(QUESTION)), Miss), "past the grace period"


def test_an_invalidated_entry_is_never_served_stale(make_cache, clock):
    cache = make_cache(ttl=10, stale_while_revalidate=100, clock=clock)
    cache.admit(cache.lookup(Request(QUESTION)), Answer("Old.", sources=("faq",)))
    clock.advance(50)
    leader = cache.lookup(Request(QUESTION))
    assert cache.lookup(Request(QUESTION)).reason.name == "stale"
    assert cache.invalidate("faq") == 1
    cache.admit(leader, Answer("Also old.", sources=("faq",)))
    assert isinstance(cache.lookup(Request(QUESTION)), Miss)


def test_invalidation_by_source_scope_and_entry(make_cache, tmp_path):
    cache, other = (
        make_cache(tmp_path / "a.db", require_tenant=False),
        make_cache(tmp_path / "a.db"),
    )
    for tenant, user, source in ["a1f", "a2g", "b1g", "b2h", "c1h"]:
        with cache.scope(tenant=tenant, user=user):
            cache.get_or_compute(QUESTION, Model(), sources=source)
    assert other.invalidate(sources="fg") == other.invalidate(sources=[]) == 0
    assert other.invalidate(scope={"tenant": "b", "user": 1}) == 1
    assert other.invalidate(sources=["f", "g"]) == 2
    cache.admit(cache.lookup(Request(QUESTION)), Answer("Stored."))
    assert other.invalidate(entry=cache.lookup(Request(REWORDED)).entry.id) == 1
    assert isinstance(cache.lookup(Request(REWORDED)), Miss)
    assert other.clear() == 2
    assert other.stats().invalidations == {"scope": 1, "source": 2, "entry": 1, "clear": 2}


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"scope": {}},
        {"scope": {"tenant": "acme", "user": None}},
        {"sources": "a", "entry": 1},
        {"sources": [object()]},
        {"entry": "first"},
    ],
)
def test_an_unclear_invalidation_is_refused(cache, arguments):
    with pytest.raises(ConfigurationError):
        cache.invalidate(**arguments)


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda cache: cache.invalidate("faq"),
        lambda cache: cache.invalidate(scope={"tenant": "acme"}),
        lambda cache: cache.clear(),
    ],
)
def test_an_answer_in_the_making_does_not_outlive_its_invalidation(make_cache, tmp_path, meanwhile):
    cache, other = make_cache(tmp_path / "a.db"), make_cache(tmp_path / "a.db")
    with cache.scope(tenant="acme"):
        cache.get_or_compute(QUESTION, lambda: f"Old {meanwhile(other)}.", sources="faq")
        assert cache.get_or_compute(QUESTION, lambda: "New.", sources="faq") == "New."
    assert cache.stats().not_stored == {"invalidated": 1}


@pytest.mark.parametrize(
    ("question", "why"), [(QUESTION, "no_candidate"), (REWORDED, "entry_gone")]
)
def test_an_entry_that_goes_during_verification_is_not_served(cache, question, why):
    cache.admit(cache.lookup(Request(QUESTION)), Answer("Old.", sources=("faq",)))
    miss = cache.lookup(Request(question), confirm=lambda entry: cache.invalidate("faq") == 1)
    assert miss.reason.name == why


@pytest.mark.parametrize(
    ("target", "still_served"),
    [({}, ""), ({"tenant": 1}, "b"), ({"request_class": "faq"}, "a")],
)
def test_a_pause_reaches_a_running_cache(make_cache, tmp_path, target, still_served):
    cache = make_cache(tmp_path / "a.db", classes=[RequestClass("faq", route="faq")])
    scopes = {"a": {"tenant": 1}, "b": {"tenant": 2, "route": "faq"}}

    def ask(answer):
        served = ""
        for name, scope in scopes.items():
            with cache.scope(**scope):
                served += name * (cache.get_or_compute(QUESTION, lambda: answer) == "Stored.")
        return served

    ask("Stored.")
    operator = make_cache(tmp_path / "a.db")
    operator.pause(**target)
    assert ask("Fresh.") == still_served
    operator.resume(**target)
    assert ask("Fresh.") == "ab"


def test_a_match_reported_as_wrong_never_happens_again(make_cache, tmp_path):
    cache = make_cache(tmp_path / "a.db")
    cache.admit(cache.lookup(Request(QUESTION)), Answer("Stored."))
    hit_id = cache.lookup(Request(REWORDED)).metadata()["id"]
    for _ in range(2):
        cache.report_wrong(hit_id)
    assert cache.lookup(Request(REWORDED)).reason.name == "reported_wrong"
    assert isinstance(cache.lookup(Request(QUESTION)), Hit)
    cache.clear()
    cache.close()
    later, model = make_cache(tmp_path / "a.db"), Model()
    assert later.get_or_compute(REWORDED, model) != later.get_or_compute(QUESTION, model)
    assert later.stats().false_hits_reported == 1


def test_an_exact_hit_reported_as_wrong_loses_its_entry(cache):
    cache.admit(cache.lookup(Request(QUESTION)), Answer("Stored."))
    cache.report_wrong(cache.lookup(Request(QUESTION)).id)
    assert (cache.stats().entries, cache.stats().false_hits_reported) == (0, 1)


def test_the_cap_holds_for_many_writes(make_cache):
    cache = make_cache(max_entries=5, embedder=HashedEmbeddings())
    for n in range(40):
        cache.get_or_compute(f"What is item {n}?", Model())
    assert cache.stats().evictions == {"capacity": 35}


def test_a_ticket_covers_sources_that_were_read_before_the_call(cache):
    ticket = cache.ticket()
    cache.invalidate("faq")
    cache.get_or_compute(QUESTION, lambda: "Old.", sources="faq", ticket=ticket)
    assert cache.stats().not_stored == {"invalidated": 1}


def test_an_id_is_the_same_as_a_bare_string_or_an_enum(cache):
    name = enum.Enum("Name", {"ACME": "acme"}, type=str).ACME
    with cache.scope(tenant=name):
        cache.admit(cache.lookup(Request(QUESTION)), Answer("Stored.", sources="acme"))
        assert cache.invalidate(name) == 1
        cache.get_or_compute(QUESTION, Model())
    assert cache.invalidate(scope={"tenant": "acme"}) == 1


@pytest.mark.parametrize("target", [{"tenant": object()}, {"request_class": "fqa"}])
def test_a_pause_that_could_stop_nothing_is_refused(make_cache, target):
    with pytest.raises(ConfigurationError):
        make_cache(classes=[RequestClass("faq", route="faq")]).pause(**target)


def test_a_discarded_entry_is_at_once_no_longer_served(cache):
    cache.discard([cache.admit(cache.lookup(Request(QUESTION)), Answer("Broken."))])
    assert not isinstance(cache.lookup(Request(REWORDED)), Hit)
    assert not isinstance(cache.lookup(Request(QUESTION)), Hit)
    cache.drain()
    assert cache.stats().invalidations == {"entry": 1}
