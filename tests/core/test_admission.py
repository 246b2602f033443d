"""Refreshes, seeds and ignored values: what is stored, and in whose place."""

import pytest

from semcache_integrations import Answer, ConfigurationError, Hit, Miss, Reason, Request
from tests.core.asking import QUESTION, REWORDED, Model, never

POLITE = "Please, how do I reset my password?"
OTHER = "What is a cache?"


def test_a_refresh_drops_the_old_answer_even_if_the_new_one_cannot_be_stored(cache):
    cache.get_or_compute(QUESTION, lambda: "Use the old form.")
    with cache.refresh():
        cache.get_or_compute(REWORDED, lambda: "Write to ann@acme.com.")
    assert cache.get_or_compute(QUESTION, lambda: "Ask Ann.") == "Ask Ann."


@pytest.mark.parametrize("known", [[POLITE], [POLITE, REWORDED]])
def test_a_refresh_of_a_rewording_replaces_the_answer_for_all_wordings(cache, known):
    for question in (QUESTION, *known):
        assert cache.get_or_compute(question, lambda: "Old.") == "Old."
    with cache.refresh():
        cache.get_or_compute(REWORDED, lambda: "New.")
    assert {cache.get_or_compute(each, never) for each in (QUESTION, POLITE, REWORDED)} == {"New."}
    assert cache.stats().entries == 1


@pytest.mark.parametrize("older_ends_first", [False, True])
@pytest.mark.parametrize("older_is_refresh", [False, True])
def test_a_refresh_wins_over_an_older_call_in_any_process(
    make_cache, tmp_path, older_ends_first, older_is_refresh
):
    cache, other = make_cache(tmp_path / "a.db"), make_cache(tmp_path / "a.db")
    with cache.refresh() if older_is_refresh else cache.scope():
        older = other.lookup(Request(QUESTION))
    with cache.refresh():
        newer = cache.lookup(Request(QUESTION))
    endings = [(cache, newer, "New."), (other, older, "Old.")]
    for owner, miss, text in endings[:: -1 if older_ends_first else 1]:
        owner.admit(miss, Answer(text))
    assert other.lookup(Request(QUESTION)).entry.text == "New."


def test_a_refresh_wins_over_an_older_rewording_and_spares_other_questions(cache):
    near, far = cache.lookup(Request(REWORDED)), cache.lookup(Request(OTHER))
    with cache.refresh():
        cache.admit(cache.lookup(Request(QUESTION)), Answer("New."))
    assert cache.admit(near, Answer("Old.")) is None
    assert cache.admit(far, Answer("A store of answers."))
    assert cache.lookup(Request(REWORDED)).entry.text == "New."


def test_each_try_of_one_run_can_be_stored_under_the_runs_ticket(cache):
    ticket = cache.ticket()
    for text in ("First.", "Second.", "Third."):
        with cache.refresh():
            cache.get_or_compute(QUESTION, text.strip, ticket=ticket)
    assert cache.get_or_compute(QUESTION, never) == "Third."


@pytest.mark.parametrize("target", [{}, {"tenant": "acme"}, {"request_class": "default"}])
def test_a_pause_wins_over_a_call_in_flight_even_after_the_resume(make_cache, tmp_path, target):
    cache, operator = make_cache(tmp_path / "a.db"), make_cache(tmp_path / "a.db")
    with cache.scope(tenant="acme"):
        miss = cache.lookup(Request(QUESTION))
        operator.pause(**target)
        operator.resume(**target)
        assert cache.admit(miss, Answer("Old.")) is None
        assert cache.admit(cache.lookup(Request(QUESTION)), Answer("New."))


def test_a_miss_takes_one_answer(cache):
    miss = cache.lookup(Request(QUESTION))
    for text in ("First.", "Second."):
        cache.admit(miss, Answer(text))
    assert cache.lookup(Request(QUESTION)).entry.text == "First."


async def test_a_seed_replaces_the_answer_and_serves_rewordings(cache):
    approved = "Sorry, I can't help with that. Write to help@acme.com."
    cache.get_or_compute(QUESTION, Model())
    with cache.seed(approved):
        assert await cache.aget_or_compute(QUESTION, never) == approved
    assert cache.get_or_compute(REWORDED, never) == approved
    assert (cache.stats().requests, cache.stats().entries) == (2, 1)


def test_a_seed_that_a_rule_keeps_out_says_so_and_calls_no_model(cache, caplog):
    with cache.seed("Sunny."):
        assert cache.get_or_compute("What is the weather in Oslo today?", never) == "Sunny."
    assert "seeded answer was not stored. time_sensitive" in caplog.text
    assert cache.stats().entries == 0


@pytest.mark.parametrize("answer", ["", " ", None])
def test_a_seed_needs_text(cache, answer):
    with pytest.raises(ConfigurationError):
        cache.seed(answer)


def test_an_ignored_scope_name_shares_answers_and_still_erases(make_cache):
    cache, model = make_cache(ignore=["userId"]), Model()
    for tenant, user in [("a", "ann"), ("a", "bob"), ("b", "bob")]:
        with cache.scope(tenant=tenant, user=user):
            cache.get_or_compute(QUESTION, model)
            cache.get_or_compute("What is my account balance?", lambda: "Ten.")
    assert model.calls == 2
    assert cache.stats().bypasses == {"own_state": 3}
    assert cache.invalidate(scope={"user": "ann"}) == 1


def test_ignoring_a_users_name_keeps_users_apart_by_id(make_cache):
    cache, model = make_cache(ignore="user_name"), Model()
    for user, name in [(1, "Ann"), (1, "Annie"), (2, "Ann")]:
        with cache.scope(user_id=user, user_name=name):
            cache.get_or_compute(QUESTION, model)
    assert model.calls == 2


@pytest.mark.parametrize(
    ("value", "answer", "stored"),
    [
        ("Ann", Answer("Hello ANN, open the settings."), False),
        ("Ann Lee", Answer("Hi Ann! Open the settings."), False),
        ("ann.lee@acme.com", Answer("Ms Lee, open the settings."), False),
        ("Zoe\u0308", Answer("Zoë's password is in the settings."), False),
        ("王伟", Answer("王伟您好，请打开设置。"), False),
        ("4711", Answer("Looking it up.", payload={"args": {"account": 4711}}), False),
        ("Ann", Answer("The annual plan cannot do that."), True),
        ("Will Smith", Answer("You will find it in the settings."), True),
        ("ann@acme.com", Answer("Open Acme's settings."), True),
        ("", Answer("Open the settings."), True),
    ],
)
def test_an_answer_that_shows_an_ignored_value_is_not_stored(cache, value, answer, stored):
    cache.admit(cache.lookup(Request(QUESTION, ignored=(value,))), answer)
    assert cache.stats().not_stored == ({} if stored else {"ignored_value": 1})


def test_ignore_takes_keys_out_of_a_functions_context(make_cache):
    cache = make_cache(ignore=["user_name"])
    cache.get_or_compute(QUESTION, lambda: "Hi Ann.", context={"userName": "Ann"})
    cache.get_or_compute(QUESTION, lambda: "Open the settings.", context={"userName": "Bob"})
    assert cache.get_or_compute(QUESTION, never, context={"userName": "Cy"}) == "Open the settings."


def test_a_read_only_request_is_served_but_never_stored(cache):
    later = Request(QUESTION, read_only=Reason("later_turn"))
    assert cache.admit(cache.lookup(later), Answer("Mine.")) is None
    cache.admit(cache.lookup(Request(QUESTION)), Answer("Shared."))
    assert isinstance(cache.lookup(later), Hit)


def test_an_adapter_can_send_a_request_on_to_stand_beside_an_entry(cache):
    cache.admit(cache.lookup(Request(QUESTION)), Answer("For staff.", payload="staff"))
    beside = Request(QUESTION, parts={"documents": "guest"})

    def confirm(entry):
        return entry.payload == "guest" or beside

    miss = cache.lookup(Request(QUESTION), confirm=confirm)
    assert isinstance(miss, Miss)
    assert miss.reason.name == "evidence_changed"
    cache.admit(miss, Answer("For guests.", payload="guest"))
    assert cache.lookup(Request(QUESTION), confirm=confirm).entry.text == "For guests."
    assert (cache.stats().entries, cache.stats().requests) == (2, 3)


def test_an_earlier_turn_is_known_by_the_wording_that_answered_it(cache):
    with cache.scope(tenant="acme"):
        for question in (QUESTION, REWORDED):
            cache.get_or_compute(question, lambda: "Use the form.")
    assert cache.stored_wording(REWORDED, "Use the form.", {"tenant": "acme"}) == QUESTION
    assert cache.stored_wording(REWORDED, "Use the form.", {"tenant": "globex"}) is None
    assert cache.stored_wording(REWORDED, "Call us.", {"tenant": "acme"}) is None
