import json
from dataclasses import replace
from itertools import cycle

import pytest

from semcache_integrations.errors import ConfigurationError, SemcacheError
from semcache_integrations.evaluation import Costs, LoggedCall, replay

RESET, REWORDED = "How do I reset my password?", "how can I reset my password"
HOUR = 3600


def test_a_repeated_rewording_is_a_semantic_hit_and_is_wrong_each_time():
    calls = [
        LoggedCall(RESET, "a"),
        LoggedCall(RESET, "a"),
        LoggedCall(REWORDED, "b"),
        LoggedCall(REWORDED, "b"),
    ]
    result = replay([*calls, LoggedCall(REWORDED), LoggedCall("What is the weather today?")])
    assert (result.exact.count, result.exact.wrong) == (1, 0)
    assert (result.semantic.count, result.semantic.labelled, result.semantic.wrong) == (3, 2, 2)
    assert result.wrong_rate == pytest.approx(2 / 3)
    assert result.bypasses == {"time_sensitive": 1}
    assert [(m.question, m.cached_question) for m in result.wrong_hits] == [(REWORDED, RESET)]


def test_the_pairs_on_both_sides_of_the_boundary_are_listed():
    result = replay([RESET, REWORDED, "How do I reset my password manager?"])
    assert [m.question for m in result.least_similar_hits] == [REWORDED]
    assert [m.question for m in result.most_similar_misses] == [RESET[:-1] + " manager?"]


@pytest.mark.parametrize("role", ["tenant", "user", "model", "instructions"])
def test_answers_stay_inside_their_namespace(role):
    result = replay([LoggedCall(RESET, **{role: value}) for value in ("x", "y", "x")])
    assert result.exact.count == 1
    assert any(f"2 values of {role}" in note for note in result.notes)


def test_answers_expire_on_the_logs_clock_whatever_the_order_of_its_rows():
    calls = [LoggedCall(RESET, timestamp=hours * HOUR) for hours in (50, 25, 23, 0)]
    result = replay(calls)
    assert result.exact.count == replay(calls[::-1]).exact.count == 1
    assert any("were sorted" in note for note in result.notes)
    assert replay(calls, ttl=None).exact.count == 3


def test_the_cap_on_entries_applies():
    calls = ["What is a sprint?", "Who can delete a workspace?"] * 2
    assert (replay(calls).hit_rate, replay(calls, max_entries=1).hit_rate) == (0.5, 0)


def test_a_log_that_is_unlike_live_traffic_is_called_out():
    calls = [LoggedCall(f'{{"n": {n}}}', label=str(n // 10)) for n in range(30)]
    notes = " ".join(replay(calls).notes)
    assert all(part in notes for part in ("no timestamps", "--shuffle", "No question repeats"))
    assert "--shuffle" not in " ".join(replay(calls, shuffle=True).notes)


def test_tenants_that_look_alike_stay_apart_and_are_named():
    result = replay([LoggedCall(RESET, tenant="Acme"), LoggedCall(RESET, tenant="acme")])
    assert result.hit_rate == 0
    assert "'Acme' and 'acme'" in result.notes[-1]


def test_savings_follow_from_the_prices_and_the_logs_own_rate():
    cheap = LoggedCall(RESET, model="m", input_tokens=1000, output_tokens=100)
    calls = [replace(cheap, timestamp=n * HOUR) for n in range(4)]
    result = replay(calls, costs=Costs(prices={"m": (1, 10)}, lookup_cost=0.0001, call_seconds=2))
    assert result.savings.break_even_hit_rate == pytest.approx(0.05)
    assert result.savings.daily_saving == pytest.approx(24 * (0.75 * 0.002 - 0.0001))
    assert result.savings.mean_seconds == pytest.approx(0.5 + result.mean_lookup_seconds)


def test_a_call_without_a_price_is_an_error_and_not_free():
    with pytest.raises(ConfigurationError, match="'other' has no price"):
        replay([LoggedCall(RESET, model="other")], costs=Costs(prices={"m": (1, 10)}))


def test_a_model_that_fails_stops_the_replay_instead_of_lowering_the_hit_rate():
    class Failing:
        model = "failing"

        def embed_query(self, text):
            if text == RESET:
                raise RuntimeError("out of memory")
            return [1.0, 0.0]

    with pytest.raises(SemcacheError, match="replay stopped"):
        replay([RESET], embedder=Failing())


def replay_of(tmp_path, *records, **options):
    (path := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, records)))
    return replay(path, **options)


def chat(*texts, **fields):
    roles = cycle(["user", "assistant"])
    return {"messages": [{"role": next(roles), "content": text} for text in texts], **fields}


def test_a_chat_goes_on_from_the_cached_reply_in_a_log_of_requests_alone(tmp_path):
    then = "How long does that take?"
    chats = chat(RESET), chat(RESET, "So.", then), chat(REWORDED), chat(REWORDED, "Thus.", then)
    result = replay_of(tmp_path, *chats, chat("What is a sprint?", "A week.", then))
    assert (result.exact.count, result.semantic.count) == (1, 1)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"error": "RateLimitError"}, "provider_failed"),
        ({"level": "ERROR"}, "provider_failed"),
        ({"previous_response_id": "resp_1"}, "provider_history"),
        ({"temperature": 1.2}, "high_temperature"),
    ],
)
def test_what_an_adapter_would_not_keep_is_not_kept(tmp_path, fields, reason):
    result = replay_of(tmp_path, *[chat(RESET, **fields)] * 2)
    assert {**result.bypasses, **result.not_stored} == {reason: 2}


def test_a_value_in_the_system_prompt_is_named_and_can_be_ignored(tmp_path):
    calls = [
        chat(RESET, system=f"You are helping {name}.", metadata={"first_name": name})
        for name in ("Ada", "Grace")
    ]
    assert "The system prompt differed" in str(replay_of(tmp_path, *calls))
    assert replay_of(tmp_path, *calls, ignore=["first_name"]).hit_rate == 0.5
