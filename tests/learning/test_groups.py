import random

import pytest

from semcache_integrations.learning.groups import Hearing, sort_into_group
from semcache_integrations.stores import open_store
from semcache_integrations.stores.base import Draft
from semcache_integrations.types import Entry


@pytest.fixture
def store():
    store = open_store(None)
    yield store
    store.close()


def add(store, answer, neighbours, ask=str.__eq__):
    ticket = store.read("", 0).ticket
    entry = Entry(str(ticket.sequence) + str(random.random()), "", answer, None, (), 0, None)
    entry_id = store.put(Draft(entry, (), None, None, None), ticket)
    sort_into_group(store, Hearing(ask, answer), entry_id, neighbours, 0)
    return store.entries([entry_id], 0)[0][0]


def groups(store, entries):
    return [store.entries([entry.id], 0)[0][0].group for entry in entries]


def test_an_answer_joins_the_group_that_shares_it(store):
    a, b = add(store, "a", []), add(store, "b", [])
    assert add(store, "b", [a, b]).group == b.id


def test_an_answer_that_bridges_two_groups_joins_them_under_the_older(store):
    first, second = add(store, "a", []), add(store, "a", [])
    third = add(store, "a", [second, first])
    assert groups(store, [first, second, third]) == [first.id] * 3


def test_unknown_joins_nothing(store):
    first = add(store, "a", [])
    assert add(store, "a", [first], lambda *_: None).group != first.id


def test_a_misplaced_entry_draws_no_others_after_it(store):
    a, b = add(store, "a", []), add(store, "b", [])
    stray = add(store, "b", [a], lambda *_: True)
    later = add(store, "b", [stray, b])
    assert groups(store, [stray, b, later]) == [a.id, b.id, b.id]


def test_a_group_outlives_its_founder(store):
    founder = add(store, "a", [])
    member = add(store, "a", [founder])
    store.remove(founder.id)
    assert add(store, "a", [member]).group == founder.id


def test_groups_stay_pure_under_a_judge_that_errs_one_time_in_twenty(store):
    chance, entries = random.Random(0), []
    for _ in range(600):
        near = chance.sample(entries, min(8, len(entries)))
        answer = chance.choice("abcdef")
        entries.append(add(store, answer, near, lambda x, y: (x == y) != (chance.random() < 0.05)))
    found = groups(store, entries)
    founders = {entry.id: entry.text for entry in entries}
    strays = sum(founders[group] != entry.text for group, entry in zip(found, entries, strict=True))
    assert strays < 18
    assert len(set(found)) < len(entries) - 150


@pytest.mark.parametrize(
    ("replies", "verdict"),
    [
        ([True], True),
        ([None], None),
        ([False, False], False),
        ([False, None], False),
        ([False, True, False], False),
        ([False, True, True], True),
    ],
)
def test_a_surprise_is_overturned_only_by_two_more_verdicts(replies, verdict):
    asked = []

    def ask(*answers):
        asked.append(answers)
        return replies[len(asked) - 1]

    hearing = Hearing(ask, "fresh")
    assert [hearing.same("old", expected=True) for _ in range(2)] == [verdict] * 2
    assert asked == [("old", "fresh"), ("fresh", "old"), ("old", "fresh")][: len(replies)]
