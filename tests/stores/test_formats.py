import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.core.asking import QUESTION, never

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
        for question in (QUESTION, "Please, how do I reset my password?"):
            answer = cache.get_or_compute(question, never, model="m", sources="faq")
            assert answer == "Choose Forgot password."
    assert cache.invalidate("faq") == 1
