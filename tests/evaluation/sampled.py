"""Stores that hold a given sample, for the report and the export."""

import time

from semcache_integrations.stores import open_store
from semcache_integrations.stores.base import Draft
from semcache_integrations.telemetry.samples import KEPT, Sample
from semcache_integrations.types import Entry

NOW = time.time()
HOSTILE = [
    "<script>document.title = 'ran'</script>",
    '"><img src=x onerror="document.title = \'ran\'">',
    "</dd></dl></article><h1>{{ 7 * 7 }} &amp; <!--",
    "=1+1",
    "@SUM(1;2);=3\n-4,\t+5",
    "'=already marked",
    '  "quoted", spaced\r\nand broken ',
    "007",
    "如何重置密码？ 👩‍🔧 \u202eright to left \x1b[31m",
    "w" * 1500,
]


def sample(question, cached="Why?", outcome="hit", similarity=0.9, agreed=None, age=0):
    return Sample(
        outcome, question, cached, question, cached, similarity, "verified", "id", NOW - age, agreed
    )


def store_with(folder, samples):
    store = open_store(folder / "answers.db")
    ids = {}
    for key, each in {each.cached_question: each for each in samples}.items():
        entry = Entry(key, key, each.cached_answer, None, (), NOW, None)
        ids[key] = store.put(Draft(entry, (), None, None, None), store.read(key, NOW).ticket)
    store.add_notes([each.as_note(ids[each.cached_question]) for each in samples], KEPT)
    store.add_counts({"hit:semantic": 3, "miss:<b>name</b>": 1, "similarity_hit:45": 3})
    store.close()
    return folder / "answers.db"
