"""The RAG benchmark's measure must be able to fail."""

from benchmarks import rag
from tests.llamaindex.corpus import OTHER, QUESTION, REWORDING, TEXTS

ITEMS = [rag.Item(QUESTION, REWORDING, "settings", 0), rag.Item(OTHER, OTHER, "five", 2)]


class Unscoped(rag.LlamaIndex):
    def ask(self, tenant, question):
        return self.cache.get_or_compute(question, lambda: self.ask_uncached(tenant, question))


def faults(kind, monkeypatch):
    monkeypatch.setattr(rag, "CHANGED", 1)
    trial = rag.Trial(kind, list(TEXTS.values()), ITEMS)
    trial.run(set(ITEMS))
    return trial.counts["stale"] > 0, trial.counts["cross-tenant"] > 0


def test_it_tells_a_sound_cache_from_a_stale_and_a_leaky_one(monkeypatch):
    assert faults(rag.LlamaIndex, monkeypatch) == (False, False)
    assert faults(rag.TtlOnly, monkeypatch) == (True, False)
    assert faults(Unscoped, monkeypatch)[1]
