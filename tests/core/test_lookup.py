import enum
import logging

import pytest

from semcache_integrations import (
    Answer,
    ConfigurationError,
    Hit,
    Miss,
    Reason,
    Request,
    RequestClass,
    Rule,
    Strictness,
)
from tests.core.asking import QUESTION, REWORDED, HashedEmbeddings, Model, decisions, never


def test_a_rewording_is_verified_once_and_is_then_an_alias(make_cache, events):
    cache, model = make_cache(on_event=events.append), Model()
    asked = [QUESTION, f"  {QUESTION}\n", REWORDED, REWORDED]
    assert {cache.get_or_compute(question, model) for question in asked} == {"Answer 1."}
    hits = [event for event in events if event.kind == "hit"]
    assert [hit.layer for hit in hits] == ["exact", "semantic", "exact"]
    assert hits[1].similarity == hits[2].similarity < 1
    assert cache.stats().entries == 1


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("How do I enable deletion protection?", "How do I disable deletion protection?"),
        ("How do I cancel an annual plan?", "How do I cancel a monthly plan?"),
        ("How do I set the timeout to 30 seconds?", "How do I set the timeout to 300 seconds?"),
        ("How do I submit a job to the FNAL queue?", "How do I submit a job to the CERN queue?"),
        (QUESTION, "How do I reset my password manager?"),
        (
            "What is the fare from Paris to Rome?",
            "What is the fare from Rome to Paris?",
        ),
        ("What is the derivative of x²?", "What is the derivative of x2?"),
    ],
)
def test_a_question_that_differs_in_one_detail_misses(make_cache, events, stored, asked):
    cache, model = make_cache(on_event=events.append), Model()
    assert cache.get_or_compute(stored, model) != cache.get_or_compute(asked, model)
    assert [kind for kind, _ in decisions(events)] == ["miss", "miss"]


async def test_coroutines_share_the_cache_with_threads(cache):
    async def model():
        return {"steps": ["open settings", 2]}

    first = await cache.aget_or_compute(QUESTION, model)
    assert await cache.aget_or_compute(REWORDED, never) == first
    assert cache.get_or_compute(QUESTION, never) == first


@pytest.mark.parametrize(
    "other",
    [
        {"model": "other"},
        {"instructions": "Answer in French."},
        {"temperature": 0},
        {"context": {"history": ["Hello"]}},
        {"sources": ["handbook"]},
    ],
)
def test_whatever_else_shapes_the_answer_matches_exactly(cache, other):
    model = Model()
    cache.get_or_compute(QUESTION, model)
    assert cache.get_or_compute(QUESTION, model, **other) == "Answer 2."
    assert cache.get_or_compute(REWORDED, never, **other) == "Answer 2."


def test_scopes_nest_merge_and_keep_apart(cache):
    model = Model()
    with cache.scope(tenant="acme"), cache.scope(user=7):
        cache.get_or_compute(QUESTION, model)
    with cache.scope(user="7", tenant="acme", locale=None):
        assert cache.get_or_compute(REWORDED, never) == "Answer 1."
    for scope in [{}, {"tenant": "acme"}, {"tenant": "7", "user": "acme"}, {"tenant": "acmeuser7"}]:
        with cache.scope(**scope):
            assert cache.get_or_compute(REWORDED, model) != "Answer 1."
    assert model.calls == 5


def test_an_object_is_refused_as_a_scope_value(cache):
    with pytest.raises(ConfigurationError, match="Pass its id"), cache.scope(tenant=object()):
        never()


def test_require_tenant_bypasses_a_request_without_one(make_cache):
    cache, model = make_cache(require_tenant=True), Model()
    assert cache.get_or_compute(QUESTION, model) != cache.get_or_compute(QUESTION, model)
    with cache.scope(tenant="acme"):
        assert cache.get_or_compute(QUESTION, model) == cache.get_or_compute(QUESTION, model)
    assert cache.stats().bypasses == {"no_tenant": 2}


def test_skip_neither_reads_nor_writes_and_refresh_replaces(cache):
    model = Model()
    cache.get_or_compute(QUESTION, model)
    with cache.skip():
        assert cache.get_or_compute(QUESTION, model) == "Answer 2."
    assert cache.get_or_compute(REWORDED, never) == "Answer 1."
    with cache.refresh():
        assert cache.get_or_compute(QUESTION, model) == "Answer 3."
    assert cache.get_or_compute(REWORDED, never) == "Answer 3."


@pytest.mark.parametrize("value", [0, False, 1.5, "null", [None], {"a": {"b": ["é"]}}])
def test_a_json_value_comes_back_the_same(cache, value):
    cache.get_or_compute(QUESTION, lambda: value)
    again = cache.get_or_compute(QUESTION, never)
    assert (type(again), again) == (type(value), value)


@pytest.mark.parametrize(
    "value",
    [None, "", " \n", [], (1, 2), {1: "a"}, float("nan"), object(), [enum.StrEnum("E", "a").a]],
)
def test_an_empty_value_or_one_that_json_would_change_is_not_stored(cache, value):
    assert cache.get_or_compute(QUESTION, lambda: value) is value
    stats = cache.stats()
    assert (stats.entries, sum(stats.not_stored.values())) == (0, 1)


def test_an_error_reaches_the_caller_and_is_not_stored(cache):
    with pytest.raises(ZeroDivisionError):
        cache.get_or_compute(QUESTION, lambda: 1 / 0)
    assert cache.get_or_compute(QUESTION, Model()) == "Answer 1."


def test_what_is_past_the_size_limit_is_not_cached(cache):
    assert cache.get_or_compute("a " * 2**19, Model()) == "Answer 1."
    assert len(cache.get_or_compute(QUESTION, lambda: "a " * 2**19)) == 2**20
    stats = cache.stats()
    assert (stats.entries, stats.bypasses, stats.not_stored) == (0, *[{"too_large": 1}] * 2)


def test_text_that_is_not_valid_unicode_is_cached(cache):
    cache.get_or_compute("What is \ud800\x00?", lambda: "It is \udfff.")
    assert cache.get_or_compute("What is \ud800\x00?", never) == "It is \udfff."


def test_a_secret_reaches_no_store_log_or_event(make_cache, tmp_path, events, caplog):
    card = "4111 1111 1111 1111"
    cache = make_cache(tmp_path / "a.db", on_event=events.append, shadow=True)
    with caplog.at_level(logging.DEBUG):
        cache.get_or_compute(QUESTION, Model())
        cache.get_or_compute(REWORDED, lambda: f"Use the card {card}.")
        for _ in range(2):
            cache.get_or_compute(f"Is {card} a valid card?", Model())
        with cache.refresh():
            cache.get_or_compute(f"Is {card} a valid card?", Model())
    cache.drain()
    assert card.encode() not in b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert card not in repr(events) + caplog.text
    assert caplog.text.count("personal_data") == 2, "once for a question, once for an answer"


def test_what_a_laxer_policy_stored_is_not_served_by_a_stricter_one(make_cache, tmp_path):
    question, model = "What is the weather in Oslo today?", Model()
    make_cache(tmp_path / "a.db", disabled_rules=["time_sensitive"]).get_or_compute(question, model)
    assert make_cache(tmp_path / "a.db").get_or_compute(question, model) == "Answer 2."


def test_an_alias_does_not_outlast_the_strictness_that_made_it(make_cache, tmp_path):
    lax, model = make_cache(tmp_path / "a.db"), Model()
    assert lax.get_or_compute(QUESTION, model) == lax.get_or_compute(REWORDED, model)
    strict = make_cache(tmp_path / "a.db", threshold=1)
    assert strict.get_or_compute(QUESTION, never) == "Answer 1."
    assert strict.get_or_compute(REWORDED, model) == "Answer 2."


def test_a_request_class_has_its_own_terms(make_cache, clock):
    classes = [
        RequestClass("legal", route="legal", exact_only=True),
        RequestClass("strict", route="strict", strictness=Strictness(similarity=1)),
        RequestClass("brief", route="brief", ttl=10),
        RequestClass("live", route="live", cache=False),
    ]
    cache, calls = make_cache(classes=classes, clock=clock), {}
    for route in ("legal", "strict", "brief", "live", "other"):
        model = Model()
        with cache.scope(route=route):
            for question in (QUESTION, QUESTION, REWORDED):
                cache.get_or_compute(question, model)
            clock.advance(10)
            cache.get_or_compute(QUESTION, model)
        calls[route] = model.calls
    assert calls == {"legal": 2, "strict": 2, "brief": 2, "live": 4, "other": 1}


def test_a_rule_that_raises_bypasses_without_quoting_the_prompt(make_cache, caplog):
    cache = make_cache(rules=[Rule("broken", lambda request: int(request.question))])
    assert cache.get_or_compute(QUESTION, Model()) == "Answer 1."
    assert cache.stats().bypasses == {"other_error": 1}
    assert "ValueError" in caplog.text
    assert "password" not in caplog.text


def test_another_embedder_keeps_exact_hits_and_never_meets_the_old_vectors(make_cache, tmp_path):
    model = Model()
    with make_cache(tmp_path / "a.db") as first:
        first.get_or_compute(QUESTION, model)
    other = make_cache(tmp_path / "a.db", embedder=HashedEmbeddings(384), threshold=0)
    assert other.get_or_compute(QUESTION, never) == "Answer 1."
    assert other.get_or_compute(REWORDED, model) == "Answer 2."
    assert other.stats().misses == {"no_candidate": 2}


@pytest.mark.parametrize("question", [QUESTION, REWORDED])
def test_an_adapter_can_turn_down_an_entry(cache, question):
    cache.admit(cache.lookup(Request(QUESTION)), Answer("Old.", payload="v1"))
    for _ in range(2):
        miss = cache.lookup(Request(question), confirm=lambda entry: entry.payload == "v2")
        assert miss.reason.name == "evidence_changed"
        cache.abandon(miss)
        assert isinstance(cache.lookup(Request(question), confirm=lambda entry: True), Hit)


def test_a_request_with_no_context_is_keyed_by_its_model_and_instructions(cache):
    cache.admit(cache.lookup(Request(QUESTION, model="a")), Answer("Stored."))
    assert isinstance(cache.lookup(Request(QUESTION, model="b")), Miss)
    assert isinstance(cache.lookup(Request(QUESTION, model="a", instructions="Be brief.")), Miss)


async def test_the_wrong_kind_of_compute_behaves_alike_on_a_hit_and_a_miss(cache):
    async def coroutine():
        return "Never."

    for _ in range(2):
        for compute in (coroutine, "an answer"):
            with pytest.raises(TypeError, match="compute must be"):
                cache.get_or_compute(QUESTION, compute)
        assert await cache.aget_or_compute(QUESTION, Model()) == "Answer 1."


def test_an_adapter_can_forbid_a_match_by_meaning(cache):
    cache.admit(cache.lookup(Request(QUESTION)), Answer("Stored."))
    assert isinstance(cache.lookup(Request(REWORDED)), Hit)
    assert isinstance(cache.lookup(Request(REWORDED, exact_only=Reason("extraction"))), Miss)


@pytest.mark.parametrize(
    "option",
    [
        {"ttl": -1},
        {"ttl": "60"},
        {"ttl": float("nan")},
        {"ttl_jitter": 1.5},
        {"stale_while_revalidate": -1},
        {"max_entries": 1.5},
        {"max_entries": -1},
        {"threshold": 92},
        {"threshold": 0.9, "strictness": Strictness(similarity=0.8)},
        {"strictness": 0.9},
        {"max_wait": None},
        {"max_error": 3},
        {"shadow": "false"},
        {"require_tenant": "no"},
        {"ignore": [3]},
        {"read_only_tools": [print]},
        {"on_event": "print"},
        {"prices": {"m": 2.5}},
    ],
)
def test_a_wrong_option_fails_at_construction_and_creates_nothing(make_cache, tmp_path, option):
    with pytest.raises(ConfigurationError, match="Pass"):
        make_cache(tmp_path / "a.db", **option)
    assert list(tmp_path.iterdir()) == []
