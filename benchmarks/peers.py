"""Three caches behind one call, each on a SQLite file and with all-MiniLM-L6-v2.

`ask` stores on a miss, and returns how the question was served. The peers run the model through
sentence-transformers, as their documentation does.
"""

from functools import cache

from semcache_integrations import SemanticCache

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
ANSWER = "Open the app, choose Settings and then Cards, and follow the steps shown there. " * 5
THRESHOLD = 0.92


@cache
def encoder():
    import torch
    from sentence_transformers import SentenceTransformer

    # On short questions a second thread gains little, and costs the peers dearly on a busy machine.
    torch.set_num_threads(1)
    return SentenceTransformer(MODEL, device="cpu")


def encode(text):
    return encoder().encode(text, normalize_embeddings=True, show_progress_bar=False)


class Ours:
    def __init__(self, path, **options):
        self.cache = SemanticCache(path, on_event=self._note, **options)
        self.cache.warm_up()

    def _note(self, event):
        if event.kind in ("hit", "miss", "bypass"):
            self.last = event

    def ask(self, question):
        self.cache.get_or_compute(question, lambda: ANSWER)
        return self.last.layer or self.last.kind


class Mneme:
    dim = 384
    fingerprint = MODEL
    embed = staticmethod(encode)

    def __init__(self, path):
        import mneme

        self.cache = mneme.SemanticCache(path, self, similarity_threshold=THRESHOLD)

    def fill(self, questions, vectors):
        for question, vector in zip(questions, vectors, strict=True):
            self.cache.put(question, ANSWER, embedding=vector)

    def ask(self, question):
        if hit := self.cache.get(question):
            return hit.layer
        self.cache.put(question, ANSWER)
        return "miss"


class GPTCache:
    def __init__(self, path):
        import gptcache
        from gptcache.manager import manager_factory
        from gptcache.processor.pre import get_prompt
        from gptcache.similarity_evaluation.distance import SearchDistanceEvaluation

        self.cache = gptcache.Cache()
        self.cache.init(
            pre_embedding_func=get_prompt,
            embedding_func=lambda text, **_: encode(text),
            data_manager=manager_factory(
                "sqlite,faiss", str(path), max_size=100_000, vector_params={"dimension": 384}
            ),
            similarity_evaluation=SearchDistanceEvaluation(),
        )

    def fill(self, questions, vectors):
        count = len(questions)
        self.cache.data_manager.import_data(questions, [ANSWER] * count, vectors, [None] * count)

    def ask(self, question):
        """Only looks up: it is timed on hits alone."""
        from gptcache.adapter.api import get

        return "semantic" if get(question, cache_obj=self.cache) else "miss"
