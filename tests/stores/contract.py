"""What every store must do. A subclass gives the fixtures `store` and `reopen`."""

import random
import time
from dataclasses import replace

import numpy as np

from semcache_integrations.primitives.digest import digest
from semcache_integrations.stores.base import ALIAS_LIMIT, CULL_LIMIT, TAG_LIMIT, Draft
from semcache_integrations.types import Alias, Entry, Note

NOW = 1000.0
SPACE = digest("space")


def draft(name, tags=(), space=SPACE, keep_until=None, **fields):
    entry = Entry(
        **{
            "key": digest(name),
            "question": name,
            "text": f"answer to {name}",
            "payload": None,
            "sources": tuple(tags),
            "created_at": NOW,
            "expires_at": keep_until,
            **fields,
        }
    )
    vector = np.frombuffer(bytes.fromhex(entry.key), np.uint8).astype(np.float32)
    vector /= np.linalg.norm(vector)
    return Draft(entry, hashed(tags), space, vector if space else None, keep_until)


def hashed(tags):
    return [digest(tag) for tag in tags]


def ticket(store):
    return store.read(digest(""), NOW).ticket


def put(store, name, *args, **kwargs):
    return store.put(draft(name, *args, **kwargs), ticket(store))


def find(store, name, now=NOW):
    return store.read(digest(name), now).entry


def present(store, names):
    return "".join(name for name in names if find(store, name))


class StoreContract:
    def test_an_entry_comes_back_whole_through_another_handle(self, store, reopen):
        payload = {"a": [1, 2.5, None, "é\x00\ud800"], "big": 2**70, "empty": [{}, []]}
        written = draft("q", ["faq"], payload=payload, input_tokens=3, seconds=0.25)
        id = store.put(written, ticket(store))
        ((entry, vector),) = reopen().entries([id], NOW)
        assert entry == find(store, "q")
        assert (entry.id, entry.group, entry.payload, entry.sources) == (id, id, payload, ("faq",))
        assert (entry.input_tokens, entry.seconds) == (3, 0.25)
        assert np.array_equal(vector, written.vector)

    def test_an_entry_may_have_no_vector(self, store):
        id = put(store, "q", space=None)
        assert [vector for _, vector in store.entries([id], NOW)] == [None]
        assert store.vectors(SPACE, 0, 10)[0] == []

    def test_ids_grow_and_are_never_reused(self, store):
        first = put(store, "q")
        second = put(store, "q")
        assert store.entries([first], NOW) == []
        store.clear()
        assert first < second < put(store, "q")

    def test_a_dead_entry_is_not_read_or_counted(self, store):
        id = put(store, "q", keep_until=NOW + 10)
        store.alias(digest("p"), id, Alias(0.9, "proof"))
        assert find(store, "q", NOW + 9.9)
        assert find(store, "q", NOW + 10) is find(store, "p", NOW + 10) is None
        assert store.entries([id], NOW + 10) == []
        assert store.totals(NOW + 10).entries == 0
        assert store.cull([], None, NOW + 10) == (1, 0)

    def test_a_retagged_entry_goes_with_its_old_or_its_new_tags(self, store, reopen):
        store.invalidate(hashed(["new"]))
        for tag in ("old", "new"):
            put(store, "q", ["old"])
            renamed = replace(find(store, "q"), sources=("old", "new"))
            assert store.retag(renamed, hashed(["new"]))
            assert store.retag(renamed, hashed(["new"]))
            assert find(reopen(), "q") == renamed
            assert store.invalidate(hashed([tag])) == 1
            assert store.invalidate(hashed(["old", "new"])) == 0
            assert not store.retag(renamed, hashed(["other"]))
            assert find(store, "q") is None

    def test_a_guard_refuses_older_writes_and_removes_no_entry(self, store, reopen):
        before = ticket(store)
        guarded = draft("q")._replace(guards=hashed(["guard"]), guarded_from=before.sequence)
        assert store.put(guarded, before)
        stamp = reopen().stamp(hashed(["guard"]))
        assert store.put(guarded, ticket(store)) is None
        assert store.put(guarded._replace(guarded_from=stamp), before)
        assert store.invalidate(hashed(["guard"])) == 0

    def test_a_tag_that_was_stamped_since_removes_the_entry(self, store):
        put(store, "q", ["old"])
        assert store.invalidate(hashed(["new"])) == 0
        assert not store.retag(find(store, "q"), hashed(["other", "new"]))
        assert find(store, "q") is None

    def test_tags_past_the_limit_are_checked_and_not_added(self, store):
        put(store, "q", [str(number) for number in range(TAG_LIMIT)])
        entry = find(store, "q")
        assert store.retag(replace(entry, sources=("new",)), hashed(["new"]))
        assert find(store, "q") == entry
        assert store.invalidate(hashed(["new"])) == 0
        assert not store.retag(entry, hashed(["new"]))

    def test_an_alias_leads_to_its_entry_and_goes_with_it(self, store):
        id = put(store, "q")
        store.alias(digest("p"), id, Alias(0.875, "proof"))
        reading = store.read(digest("p"), NOW)
        assert (reading.entry.id, reading.alias) == (id, Alias(0.875, "proof"))
        assert store.read(digest("q"), NOW).alias is None
        assert (store.remove(id), store.remove(id)) == (1, 0)
        store.alias(digest("r"), id, Alias(0.9, "proof"))
        assert present(store, "pqr") == ""

    def test_an_entry_wins_over_an_alias_with_its_key(self, store):
        other = put(store, "q")
        store.alias(digest("p"), other, Alias(0.9, "proof"))
        own = put(store, "p")
        assert find(store, "p").id == own
        store.alias(digest("p"), other, Alias(0.9, "proof"))
        assert find(store, "p").id == own

    def test_an_entry_has_a_bounded_number_of_aliases(self, store):
        id = put(store, "q")
        names = [f"p{n}" for n in range(ALIAS_LIMIT + 5)]
        for name in names:
            store.alias(digest(name), id, Alias(0.9, "proof"))
        assert sum(bool(find(store, name)) for name in names) == ALIAS_LIMIT

    def test_invalidation_removes_just_the_tagged_entries(self, store, reopen):
        for name, tags in {"a": "xy", "b": "x", "c": "y", "d": "z", "e": ""}.items():
            put(store, name, tags)
        assert reopen().invalidate(hashed("xy"), together=True) == 1
        assert present(store, "abcde") == "bcde"
        assert store.invalidate(hashed("xyw")) == 2
        assert store.invalidate([]) == 0
        assert present(store, "abcde") == "de"

    def test_a_write_is_refused_if_its_source_was_invalidated_meanwhile(self, store, reopen):
        before = ticket(store)
        assert reopen().invalidate(hashed("x")) == 0
        assert store.put(draft("a", "xy"), before) is None
        assert store.put(draft("b", "y"), before)
        assert put(store, "c", "x")
        assert present(store, "abc") == "bc"

    def test_clear_refuses_earlier_writes_and_keeps_what_operators_set(self, store):
        put(store, "a")
        store.add_notes([Note("kind", 1)], 10)
        store.set_paused("all", True)
        store.reject(digest("pair"), digest("p"), 1)
        store.add_counts({"hits": 2})
        before = ticket(store)
        assert store.clear() == 1
        assert store.put(draft("b"), before) is None
        assert store.changes(before, 10) is None
        assert store.notes("kind", NOW) == []
        assert store.read(digest("a"), NOW)[1:] == ({"all"}, None, None)
        assert store.rejected([digest("pair")]) == {digest("pair")}
        assert store.totals(NOW) == (0, {"hits": 2})

    def test_the_least_recently_used_go_first(self, store):
        ids = {name: put(store, name, space=digest(name)) for name in "abcd"}
        assert store.cull([ids["b"], ids["a"], 10**12], 3, NOW) == (0, 1)
        assert present(store, "abcd") == "abd"
        assert store.cull([], 1, NOW) == (0, 2)
        assert present(store, "abcd") == "a"
        assert store.cull([], 0, NOW) == (0, 1)

    def test_a_cull_is_bounded_and_takes_dead_entries_before_live_ones(self, store):
        put(store, "live")
        start = ticket(store)
        for n in range(CULL_LIMIT + 2):
            store.put(draft(f"q{n}", keep_until=NOW + 1), start)
        assert store.cull([], 1, NOW + 1) == (CULL_LIMIT, 0)
        assert store.cull([], 1, NOW + 1) == (2, 0)
        assert find(store, "live")

    def test_vectors_come_in_pages_from_one_space(self, store):
        ids = [put(store, name) for name in "abc"]
        put(store, "d", space=digest("other"))
        page, matrix = store.vectors(SPACE, 0, 2)
        assert page == ids[:2]
        assert np.array_equal(matrix, [draft("a").vector, draft("b").vector])
        assert store.vectors(SPACE, page[-1], 2)[0] == ids[2:]
        assert store.vectors(SPACE, ids[-1], 2)[0] == []

    def test_replaying_the_log_gives_the_stored_vectors(self, store):
        rng = random.Random(0)
        at, seen = ticket(store), set()
        for _ in range(30):
            for _ in range(rng.randrange(12)):
                roll = rng.random()
                if roll < 0.7:
                    space = rng.choice([SPACE, SPACE, None, digest("other")])
                    put(store, f"q{rng.randrange(20)}", rng.sample("uvwxyz", 2), space)
                elif roll < 0.85:
                    store.invalidate(hashed(rng.choice("uvwxyz")))
                else:
                    store.cull([], 6, NOW)
            while at != ticket(store):
                at, changes = store.changes(at, 3)
                assert len(changes) <= 3
                for change in changes:
                    if change.space == SPACE:
                        (seen.discard if change.vector is None else seen.add)(change.id)
            assert sorted(seen) == store.vectors(SPACE, 0, 100)[0]

    def test_a_lease_has_one_owner_until_released_or_expired(self, store, reopen):
        other, key = reopen(), digest("q")
        assert store.lease(key, "me", 60)
        assert not other.lease(key, "you", 60)
        other.release(key, "you")
        assert not other.lease(key, "you", 60)
        store.release(key, "me")
        assert other.lease(key, "you", 60)
        assert other.lease(key, "you", 0.01), "an owner renews its own lease"
        time.sleep(0.03)
        assert store.lease(key, "me", 60)

    def test_a_pause_reaches_other_handles(self, store, reopen):
        other = reopen()
        store.set_paused('tenant:é, "x"', True)
        store.set_paused("all", True)
        store.set_paused("all", False)
        assert other.read(digest("q"), NOW).paused == {'tenant:é, "x"'}

    def test_a_rejection_drops_the_alias_and_outlives_the_entry(self, store):
        id, pair = put(store, "q"), digest("pair")
        store.alias(digest("p"), id, Alias(0.9, "proof"))
        assert store.reject(pair, digest("p"), id)
        assert not store.reject(pair, digest("p"), id)
        assert present(store, "pq") == "q"
        store.remove(id)
        assert store.rejected([digest("other"), pair]) == {pair}
        assert store.rejected([]) == set()

    def test_an_entry_can_join_a_group(self, store):
        a, b = put(store, "a"), put(store, "b")
        store.regroup(b, a)
        store.regroup(b + 1000, a)
        assert find(store, "b").group == a
        assert store.totals(NOW).entries == 2

    def test_notes_are_bounded_expire_and_go_with_their_entry(self, store):
        id = put(store, "q", "x")
        store.add_notes([Note("other", "kept")], 3)
        store.add_notes([Note("kind", 0), Note("kind", 1), Note("kind", 2, entry_id=id)], 3)
        store.add_notes([Note("kind", 3, expires_at=NOW + 1), Note("kind", 4, entry_id=id + 9)], 3)
        notes = store.notes("kind", NOW)
        assert [note.body for note in notes] == [1, 2, 3]
        assert store.notes("kind", NOW, after=notes[0].id) == notes[1:]
        assert [note.body for note in store.notes("kind", NOW + 1)] == [1, 2]
        store.invalidate(hashed("x"))
        store.cull([], None, NOW + 1)
        assert [note.body for note in store.notes("kind", NOW)] == [1]
        assert [note.body for note in store.notes("other", NOW)] == ["kept"]

    def test_counts_add_up_across_handles(self, store, reopen):
        store.add_counts({"hits": 1, "seconds": 0.5})
        reopen().add_counts({"hits": 2})
        store.add_counts({})
        assert store.totals(NOW).counters == {"hits": 3, "seconds": 0.5}
