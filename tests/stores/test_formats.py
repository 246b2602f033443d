import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from semcache_integrations import Request
from tests.core.asking import QUESTION, REWORDED, never

POLITE = "Please, how do I reset my password?"

DUMPS = sorted(Path(__file__).parent.glob("format-*.sql"))


@pytest.mark.parametrize("dump", DUMPS, ids=lambda p: p.stem)
def test_a_store_from_an_earlier_release_opens_whole(make_cache, tmp_path, clock, dump):
    with closing(sqlite3.connect(tmp_path / "a.db")) as db:
        db.executescript(dump.read_text())
    cache = make_cache(tmp_path / "a.db", clock=clock)
    stats = cache.stats()
    assert (stats.entries, stats.requests, stats.paused) == (2, 3, ("tenant:globex",))
    assert [sample.cached_question for sample in cache.samples()] == [QUESTION]
    assert cache.get_or_compute("What are the plans?", never) == {"plans": ["monthly", "annual"]}
    with cache.scope(tenant="acme"):
        for question in (QUESTION, POLITE):
            answer = cache.get_or_compute(question, never, model="m", sources="faq")
            assert answer == "Choose Forgot password."
    assert cache.invalidate("faq") == 1


def test_other_spellings_and_reported_matches_hold_from_format_1(make_cache, tmp_path, clock):
    with closing(sqlite3.connect(tmp_path / "a.db")) as db:
        db.executescript((Path(__file__).parent / "scopes-in-format-1.sql").read_text())
    cache = make_cache(tmp_path / "a.db", clock=clock)

    def ask(question, **scope):
        with cache.scope(**scope):
            return cache.get_or_compute(question, lambda: "Fresh.")

    assert ask(QUESTION, tenant_id="acme") == ask(POLITE, tenant="acme") == "For acme."
    assert ask(QUESTION, workspace="initech", user_id=7) == "For initech."
    assert cache.invalidate(scope={"user": 7}) == 1
    cache.invalidate(scope={"tenant": "globex"})
    assert ask(QUESTION, tenant_id="globex") == "Fresh."
    with cache.scope(tenant="hooli"):
        assert cache.lookup(Request(REWORDED)).reason.name == "reported_wrong"
