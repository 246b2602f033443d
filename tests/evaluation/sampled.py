"""Stores that hold a given sample, for the report and the export."""

import time
from dataclasses import asdict

from semcache_integrations.entry import Note
from semcache_integrations.stores import open_store
from semcache_integrations.telemetry.samples import KEPT, Sample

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
    store.add_notes([Note(f"sample:{s.outcome}", asdict(s)) for s in samples], KEPT)
    store.add_counts({"hit:semantic": 3, "miss:<b>name</b>": 1, "similarity_hit:45": 3})
    store.close()
    return folder / "answers.db"
