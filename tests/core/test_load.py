"""The cache never holds up the app: not in a burst, and not while a model loads."""

import asyncio
import subprocess
import sys
import threading
from itertools import islice

import pytest

from semcache_integrations import ModelError, Request
from semcache_integrations.matching.models import loading
from semcache_integrations.primitives import workers
from semcache_integrations.primitives.unicode import nfc
from tests.core.asking import QUESTION, HashedEmbeddings, Model, eventually, never


class StuckEmbeddings(HashedEmbeddings):
    go = threading.Event()

    def embed_query(self, text):
        assert self.go.wait(60)
        return super().embed_query(text)


async def test_with_the_models_stuck_exact_hits_go_on_and_the_queue_is_bounded(
    make_cache, tmp_path, monkeypatch
):
    monkeypatch.setattr(workers, "QUEUE_DEPTH", 40)
    cache, go = make_cache(tmp_path / "a.db", embedder=StuckEmbeddings()), StuckEmbeddings.go
    go.set()
    cache.get_or_compute(QUESTION, Model())
    go.clear()
    burst = [asyncio.create_task(cache.alookup(Request(f"What is item {n}?"))) for n in range(50)]
    try:
        async with asyncio.timeout(30):
            for quick in islice(asyncio.as_completed(burst), 10):
                assert (await quick).reason.name == "busy"
            assert await cache.aget_or_compute(QUESTION, never) == "Answer 1."
    finally:
        go.set()
    await asyncio.gather(*burst)
    assert (cache.stats().misses["busy"], cache.stats().errors) == (10, {})


@pytest.fixture
def short_wait(monkeypatch):
    monkeypatch.setattr(loading, "WAIT", 0.2)
    monkeypatch.setattr(loading.Model, "_no_wait_until", 0.0)


def test_a_slow_load_costs_one_wait_and_goes_on(short_wait, monkeypatch):
    go = threading.Event()
    first, second = (loading.Model(name, name, go.wait) for name in "ab")
    with loading.bounded_wait():
        for model in (first, first, second):
            with pytest.raises(ModelError, match="warm_up"):
                model.run(str)
            monkeypatch.setattr(loading, "WAIT", 20)
            monkeypatch.setattr(loading, "_downloaded", lambda _: pytest.fail("It waited again."))
        go.set()
        eventually(lambda: first._loaded)
        assert first.run(str) == "True"


def test_a_script_waits_for_a_download_that_is_getting_on(short_wait, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(loading, "WAIT", 0.5)
    monkeypatch.setattr(loading, "BRISK_DOWNLOAD", 1)
    (tmp_path / "model/blobs").mkdir(parents=True)

    def download():
        with (tmp_path / "model/blobs/a.incomplete").open("wb", buffering=0) as file:
            for _ in range(24):
                threading.Event().wait(0.05)
                file.write(b"weights")
        return "loaded"

    with loading.bounded_wait():
        assert loading.Model("a", "a", download).run(str) == "loaded"


SILENT_HUB = """
import asyncio, os, socket, sys
hub = socket.create_server(("127.0.0.1", 0))
os.environ.update(HF_ENDPOINT=f"http://127.0.0.1:{hub.getsockname()[1]}", NO_PROXY="127.0.0.1")
os.environ.update(HF_HOME=sys.argv[1], HF_HUB_CACHE=sys.argv[1], SEMCACHE_HOME=sys.argv[1])
os.environ.update(HF_HUB_OFFLINE="0", HF_HUB_ETAG_TIMEOUT="600")
from semcache_integrations import SemanticCache
from semcache_integrations.matching.models import loading
loading.WAIT = 1
cache = SemanticCache()

async def burst():
    asks = (cache.aget_or_compute(f"What is item {n}?", lambda: "A part.") for n in range(40))
    await asyncio.gather(*asks)

for _ in range(2):
    asyncio.run(burst())
if not os.fork():
    sys.exit(cache.get_or_compute("What is a fork?", lambda: 0))
print(cache.stats().exact_hits, os.wait()[1])
"""


def test_a_silent_hub_hangs_no_request_no_fork_and_no_exit(tmp_path):
    command = [sys.executable, "-c", SILENT_HUB, str(tmp_path)]
    assert subprocess.check_output(command, text=True, timeout=60).split() == ["40", "0"]


def test_a_long_run_of_combining_marks_is_not_sorted():
    marks = "a" + "\u0301\u0323" * 50_000
    assert nfc(marks) is marks
    assert nfc("e\u0301" * 100) == "é" * 100
