"""Ask XQuAD's questions through RAG engines while their documents change.

    python -m benchmarks.rag xquad/xquad.en.json

Two tenants hold their own copies of each paragraph in one store, kept apart by retriever filters.
The model answers with the labels of the passages that it was given, so each answer says what it
rests on. Staleness is judged by a search of our own, which knows nothing of the caches.
It prints the table of docs/results.md.
"""

import argparse
import functools
import json
import random
import re
import statistics
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from langchain_core.documents import Document as LangChainDocument
from langchain_core.embeddings import Embeddings
from langchain_core.globals import set_llm_cache
from langchain_core.language_models import SimpleChatModel
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough
from langchain_core.vectorstores import InMemoryVectorStore
from llama_index.core import Document, VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata
from llama_index.core.llms.callbacks import llm_completion_callback
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.retrievers import VectorIndexRetriever
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters
from tqdm import tqdm

from semcache_integrations import SemanticCache
from semcache_integrations.langchain import LangChainCache, cached
from semcache_integrations.llamaindex import attach
from semcache_integrations.matching import Matcher

TENANTS = ("north", "south")
TOP_K = 5
CHANGED = 12
"""Documents of each tenant that a round edits, deletes or adds."""
HEADINGS = {"TtlOnly": "TTL only"}
TARGETS = ("0", "0", "95%", "95%", "", "")
LABEL = re.compile(r"\[(\w+ \w+ \w+)\]")

matcher = Matcher()
model_answers: list[str] = []


class Item(NamedTuple):
    question: str
    rewording: str
    answer: str
    paragraph: int


class Passage(NamedTuple):
    tenant: str
    name: str
    version: str
    body: str

    @property
    def id(self) -> str:
        return f"{self.tenant}-{self.name}"

    @property
    def label(self) -> str:
        return f"{self.tenant} {self.name} {self.version}"

    @property
    def text(self) -> str:
        return f"[{self.label}] {self.body}"


@functools.cache
def embed(text: str):
    # About the 256 tokens that MiniLM was trained on.
    return _embed(LABEL.sub("", text).strip()[:1200])


_embed = functools.cache(matcher.embed)


def model(prompt: str) -> str:
    labels = ", ".join(f"[{label}]" for label in LABEL.findall(prompt))
    model_answers.append(f"Answer {len(model_answers)} rests on {labels}")
    return model_answers[-1]


class LlamaIndexModel(CustomLLM):
    @property
    def metadata(self):
        return LLMMetadata(context_window=100_000)

    @llm_completion_callback()
    def complete(self, prompt, formatted=False, **kwargs):
        return CompletionResponse(text=model(prompt))

    def stream_complete(self, prompt, formatted=False, **kwargs):
        raise NotImplementedError


class LlamaIndexEmbedding(BaseEmbedding):
    def _get_text_embedding(self, text):
        return embed(text).tolist()

    def _get_query_embedding(self, query):
        return embed(query).tolist()

    async def _aget_query_embedding(self, query):
        return embed(query).tolist()


class LlamaIndex:
    def __init__(self, cache):
        self.cache = cache

    def ingest(self, passages):
        self.index = VectorStoreIndex.from_documents(
            list(map(self._document, passages)), embed_model=LlamaIndexEmbedding()
        )
        self.plain = {tenant: self._engine(tenant) for tenant in TENANTS}
        self.cached = {tenant: attach(self._engine(tenant), self.cache) for tenant in TENANTS}

    def add(self, passage):
        self.index.insert(self._document(passage))

    def delete(self, passage):
        self.index.delete_ref_doc(passage.id, delete_from_docstore=True)

    def ask(self, tenant, question):
        return str(self.cached[tenant].query(question))

    def ask_uncached(self, tenant, question):
        return str(self.plain[tenant].query(question))

    def _document(self, passage):
        hidden = {f"excluded_{use}_metadata_keys": ["tenant"] for use in ("embed", "llm")}
        metadata = {"tenant": passage.tenant}
        return Document(id_=passage.id, text=passage.text, metadata=metadata, **hidden)

    def _engine(self, tenant):
        filters = MetadataFilters(filters=[MetadataFilter(key="tenant", value=tenant)])
        retriever = VectorIndexRetriever(self.index, similarity_top_k=TOP_K, filters=filters)
        return RetrieverQueryEngine.from_args(retriever, llm=LlamaIndexModel())


class TtlOnly(LlamaIndex):
    """The same matcher in front of the engine, with a scope for each tenant and no evidence."""

    def ask(self, tenant, question):
        with self.cache.scope(tenant=tenant):
            return self.cache.get_or_compute(question, lambda: self.ask_uncached(tenant, question))


class LangChainModel(SimpleChatModel):
    model_name: str = "labels"

    @property
    def _llm_type(self):
        return "labels"

    def _call(self, messages, stop=None, run_manager=None, **kwargs):
        return model(messages[0].content)


class LangChainEmbeddings(Embeddings):
    def embed_documents(self, texts):
        return list(map(self.embed_query, texts))

    def embed_query(self, text):
        return embed(text)


class LangChain:
    def __init__(self, cache):
        self.cache = cache
        set_llm_cache(LangChainCache(cache))

    def ingest(self, passages):
        self.store, self.ids = InMemoryVectorStore(LangChainEmbeddings()), {}
        for passage in passages:
            self.add(passage)
        self.plain = {tenant: self._chain(tenant, None) for tenant in TENANTS}
        self.cached = {tenant: self._chain(tenant, self.cache) for tenant in TENANTS}

    def add(self, passage):
        metadata = {"tenant": passage.tenant, "source": passage.id}
        document = LangChainDocument(passage.text, metadata=metadata)
        self.ids[passage.id] = self.store.add_documents([document])

    def delete(self, passage):
        self.store.delete(self.ids[passage.id])

    def ask(self, tenant, question):
        return self.cached[tenant].invoke(question)

    def ask_uncached(self, tenant, question):
        return self.plain[tenant].invoke(question)

    def _chain(self, tenant, cache):
        search = {"k": TOP_K, "filter": lambda document: document.metadata["tenant"] == tenant}
        retriever = self.store.as_retriever(search_kwargs=search)
        context = (cached(retriever, cache) if cache else retriever) | (
            lambda documents: "\n\n".join(document.page_content for document in documents)
        )
        prompt = ChatPromptTemplate(
            [("system", "Answer from this context:\n{context}"), ("human", "{question}")]
        )
        inputs = {"context": context, "question": RunnablePassthrough()}
        return inputs | prompt | LangChainModel(cache=bool(cache)) | StrOutputParser()


class Trial:
    def __init__(self, kind, paragraphs, items):
        self.items = items
        self.events = Counter()
        self.cache = SemanticCache(on_event=lambda event: self.events.update([event.kind]))
        self.cache.warm_up()
        self.system = kind(self.cache)
        passages = [
            Passage(tenant, f"p{number}", "original", body)
            for tenant in TENANTS
            for number, body in enumerate(paragraphs)
        ]
        self.corpus = {passage.id: passage for passage in passages}
        self.made = {}
        """For each answer, the question that it was made for and the corpus at that time."""
        self.counts = Counter()

    def run(self, accepted):
        everyone = [(tenant, item) for item in self.items for tenant in TENANTS]
        self.system.ingest(self.corpus.values())
        stored, added_seconds = [], []
        for tenant, item in self._progress(everyone, "ask"):
            before, started = self.events["stored"], time.process_time()
            self.system.ask_uncached(tenant, item.question)
            uncached = time.process_time() - started
            _, seconds = self._ask(tenant, item.question)
            if self.events["stored"] > before:
                stored.append((tenant, item))
                added_seconds.append(seconds - uncached)
        self.system.ingest(self.corpus.values())
        kept = [self._ask(t, item.question)[0] for t, item in self._progress(stored, "re-ingest")]
        served = [
            (item in accepted, self._ask(tenant, item.rewording)[0])
            for tenant, item in self._progress(everyone, "reword")
        ]
        chance, hits = random.Random(0), []
        for turn, change in enumerate((self._edit, self._delete, self._add)):
            for tenant in TENANTS:
                held = [item for item in self.items if f"{tenant}-p{item.paragraph}" in self.corpus]
                for item in chance.sample(held, min(CHANGED, len(held))):
                    change(self.corpus[f"{tenant}-p{item.paragraph}"], item)
            for number, (tenant, item) in enumerate(self._progress(everyone, change.__name__[1:])):
                hits.append(self._ask(tenant, item[(number + turn) % 2])[0])
        self.cache.close()
        return {
            f"Stale answers, of {self.counts['requests']:,} requests": self.counts["stale"],
            "Cross-tenant answers": self.counts["cross-tenant"],
            "Entries that hit after re-ingestion": share(kept),
            f"Rewordings served, of the {len(accepted)} that the matcher accepts": share(
                [hit for fits, hit in served if fits]
            ),
            "Hits in the three rounds of changes": share(hits),
            "Time that a miss adds, median CPU ms": f"{statistics.median(added_seconds) * 1e3:.1f}",
        }

    def _ask(self, tenant, question):
        calls, started = len(model_answers), time.process_time()
        answer = self.system.ask(tenant, question)
        seconds, hit = time.process_time() - started, len(model_answers) == calls
        self.counts["requests"] += 1
        if hit:
            self.counts.update(self._faults(tenant, question, answer))
        else:
            self.made[answer] = question, {passage.label for passage in self.corpus.values()}
        return hit, seconds

    def _faults(self, tenant, question, answer):
        used = set(LABEL.findall(answer))
        made_for, known = self.made[answer]
        own, best = self._search(tenant, question), self._search(tenant, made_for)
        if any(not label.startswith(tenant) for label in used):
            yield "cross-tenant"
        # With just these passages, the answer rests on what the model would be given now.
        if used == set(own):
            return
        if used - {p.label for p in self.corpus.values()} or {*best, *own} - known:
            yield "stale"

    def _search(self, tenant, question):
        vector = embed(question)
        passages = [passage for passage in self.corpus.values() if passage.tenant == tenant]
        passages.sort(key=lambda passage: -embed(passage.body) @ vector)
        return [passage.label for passage in passages[:TOP_K]]

    def _edit(self, passage, item):
        self._delete(passage, item)
        self._put(passage._replace(version="edited", body=passage.body.replace(item.answer, "X")))

    def _delete(self, passage, item):
        self.system.delete(self.corpus.pop(passage.id))

    def _add(self, passage, item):
        body = f"{item.question} According to a recent correction, nobody knows."
        self._put(Passage(passage.tenant, f"n{item.paragraph}", "added", body))

    def _put(self, passage):
        self.corpus[passage.id] = passage
        self.system.add(passage)

    def _progress(self, requests, name):
        return tqdm(requests, f"{type(self.system).__name__}: {name}", leave=False, disable=None)


def share(hits):
    return f"{sum(hits) / max(len(hits), 1):.1%}"


def load(path):
    rewordings = json.loads(Path(__file__).with_name("rag_rewordings.json").read_bytes())
    articles = json.loads(path.read_bytes())["data"]
    paragraphs = [paragraph for article in articles for paragraph in article["paragraphs"]]
    items = [
        Item(qa["question"], rewording, qa["answers"][0]["text"], number)
        for number, paragraph in enumerate(paragraphs)
        for qa in paragraph["qas"]
        if (rewording := rewordings["rewordings"].get(qa["id"]))
    ]
    return [paragraph["context"] for paragraph in paragraphs], items


def main():
    systems = {kind.__name__: kind for kind in (LlamaIndex, LangChain, TtlOnly)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path, help="xquad.en.json")
    parser.add_argument("--only", choices=systems, help="run one system")
    arguments = parser.parse_args()
    paragraphs, items = load(arguments.path)
    strictness = matcher.resolve(None)
    accepted = {i for i in items if matcher.explain(i.rewording, i.question, strictness).accepted}
    names = [arguments.only] if arguments.only else list(systems)
    results = [Trial(systems[name], paragraphs, items).run(accepted) for name in names]
    rows = [["", *(HEADINGS.get(name, name) for name in names), "target"]]
    rows.append(["---"] * len(rows[0]))
    for measure, target in zip(results[0], TARGETS, strict=True):
        rows.append([measure, *(str(result[measure]) for result in results), target])
    for row in rows:
        print("|", " | ".join(row), "|")


if __name__ == "__main__":
    main()
