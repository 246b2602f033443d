import random
import subprocess
import sys
from contextvars import ContextVar

import pytest
from llama_index.core import MockEmbedding, StorageContext, VectorStoreIndex
from llama_index.core.indices.query.query_transform import HyDEQueryTransform
from llama_index.core.postprocessor import MetadataReplacementPostProcessor
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.query_engine import (
    CitationQueryEngine,
    RetrieverQueryEngine,
    TransformQueryEngine,
)
from llama_index.core.retrievers import BaseRetriever, VectorIndexRetriever
from llama_index.core.schema import ImageNode, NodeWithScore, QueryBundle, TextNode
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters, SimpleVectorStore
from llama_index.vector_stores.qdrant import QdrantVectorStore
from qdrant_client import QdrantClient

from semcache_integrations.llamaindex import attach
from semcache_integrations.llamaindex.evidence import contents
from tests.llamaindex.corpus import (
    OTHER,
    QUESTION,
    REWORDING,
    TEXTS,
    Words,
    document,
    make_engine,
    make_index,
    mark,
    texts,
)

hidden = ContextVar("hidden", default=())


class Permissions(BaseNodePostprocessor):
    def _postprocess_nodes(self, nodes, query_bundle=None):
        return [node for node in nodes if node.node.ref_doc_id not in hidden.get()]


def in_qdrant(documents=None):
    store = QdrantVectorStore("help", client=QdrantClient(":memory:"))
    return make_index(documents, storage_context=StorageContext.from_defaults(vector_store=store))


@pytest.fixture(params=[make_index, in_qdrant])
def ingest(request):
    return request.param


CHANGES = {
    "edited": lambda index: index.update_ref_doc(document("password", "Reset a password by post.")),
    "deleted": lambda index: index.delete_ref_doc("password"),
    "outranked": lambda index: index.insert(document("new", "How do I reset my password? Call.")),
}


@pytest.mark.parametrize("question", [QUESTION, REWORDING])
@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_corpus_gets_a_new_answer(ingest, llm, cache, change, question):
    index = ingest()
    engine = attach(make_engine(index, llm), cache)
    engine.query(QUESTION)
    assert mark(engine.query(question))
    CHANGES[change](index)
    assert str(engine.query(question)) == "Answer 2."
    assert mark(engine.query(question))


def test_an_identical_reingestion_hits_with_the_new_nodes(ingest, llm, cache):
    first = attach(make_engine(ingest(), llm), cache).query(QUESTION)
    index = ingest()
    hit = attach(make_engine(index, llm), cache).query(QUESTION)
    live = make_engine(index, llm).retrieve(QueryBundle(QUESTION))
    assert str(hit) == "Answer 1."
    assert [(n.node_id, n.score) for n in hit.source_nodes] == [
        (n.node_id, pytest.approx(n.score)) for n in live
    ]
    assert hit.source_nodes[0].node_id != first.source_nodes[0].node_id
    assert set(hit.metadata) == {node.node_id for node in live}


@pytest.mark.parametrize("question", [QUESTION, REWORDING])
@pytest.mark.parametrize("hit_first", [True, False])
def test_new_node_ids_invalidate_after_a_reingestion(llm, cache, question, hit_first):
    attach(make_engine(make_index(), llm), cache).query(QUESTION)
    engine = attach(make_engine(make_index(), llm), cache)
    if hit_first:
        assert mark(engine.query(question))
    node = engine.retrieve(QueryBundle(QUESTION))[0]
    assert cache.invalidate(sources=[node.node_id]) == hit_first
    assert str(engine.query(question)) == "Answer 2."
    assert mark(engine.query(question))


def test_ties_that_a_reingestion_breaks_otherwise_still_hit(llm, cache):
    def answer():
        index = VectorStoreIndex.from_documents(
            [document(name) for name in TEXTS], embed_model=MockEmbedding(4)
        )
        response = attach(make_engine(index, llm, top_k=4), cache).query(QUESTION)
        return str(response), *texts(response)

    assert len({answer() for _ in range(4)}) == 1


@pytest.mark.parametrize("scores", [(None, None), (0.9, 0.8)])
def test_another_ranking_of_the_same_passages_misses(llm, cache, scores):
    passages = ["Call us.", "Write to us."]

    class Listed(BaseRetriever):
        def _retrieve(self, query_bundle):
            pairs = zip(passages, scores, strict=True)
            return [NodeWithScore(node=TextNode(text=text), score=score) for text, score in pairs]

    engine = attach(RetrieverQueryEngine.from_args(Listed(), llm), cache)
    engine.query(QUESTION)
    assert mark(engine.query(QUESTION))
    passages.reverse()
    assert not mark(engine.query(QUESTION))


@pytest.mark.parametrize("key", ["tenant", "shop"])
def test_tenants_with_filters_keep_their_own_entries(ingest, llm, cache, key):
    index = ingest([document(name, TEXTS["password"], **{key: name}) for name in "abc"])

    def ask(tenant):
        filters = MetadataFilters(filters=[MetadataFilter(key=key, value=tenant)])
        return str(attach(make_engine(index, llm, filters=filters), cache).query(QUESTION))

    assert [ask(tenant) for tenant in "abcabc"] == ["Answer 1.", "Answer 2.", "Answer 3."] * 2


async def test_an_unrelated_change_keeps_the_answer(engine, index, ask):
    await ask(engine, QUESTION)
    index.update_ref_doc(document("shipping", "Parcels leave each evening."))
    assert (await ask(engine, REWORDING))[0] == "Answer 1."


async def test_a_rewording_that_retrieves_otherwise_gets_the_answers_own_sources(llm, cache, ask):
    extra = [document("can", "how can"), document("do", "how do")]
    index = make_index([document("password", "I reset my password"), *extra])
    engine = attach(make_engine(index, llm), cache)
    _, first = await ask(engine, QUESTION)
    assert "how can" in [node.text for node in engine.retrieve(QueryBundle(REWORDING))]
    _, hit = await ask(engine, REWORDING)
    assert mark(hit)["layer"] == "semantic"
    assert texts(hit) == texts(first) == ["I reset my password", "how do"]


async def test_a_new_runner_up_for_the_rewording_alone_is_not_passed_over(llm, cache, ask):
    index = make_index([document("password", "I reset my password"), document("do", "how do")])
    engine = attach(make_engine(index, llm), cache)
    _, first = await ask(engine, QUESTION)
    index.insert(document("can", "how can"))
    _, reworded = await ask(engine, REWORDING)
    assert not mark(reworded)
    assert texts(reworded) == ["I reset my password", "how can"]
    assert (await ask(engine, QUESTION))[0] == str(first)


async def test_a_store_that_refuses_the_wider_search_fails_no_call(engine, cache, ask, monkeypatch):
    query = SimpleVectorStore.query

    def limited(store, asked, **options):
        assert asked.similarity_top_k == 2
        return query(store, asked, **options)

    monkeypatch.setattr(SimpleVectorStore, "query", limited)
    assert [(await ask(engine, QUESTION))[0] for _ in range(2)] == ["Answer 1."] * 2


def test_a_document_that_is_best_for_the_rewording_alone_is_not_passed_over(llm, cache):
    index = make_index([document("password", "do I reset my password")])
    engine = attach(make_engine(index, llm, top_k=1), cache)
    engine.query(QUESTION)
    index.insert(document("new", "can I reset my password"))
    assert texts(engine.query(REWORDING)) == ["can I reset my password"]
    assert mark(engine.query(QUESTION))


async def test_a_caller_gets_no_answer_from_a_document_hidden_from_them(index, llm, cache, ask):
    engine = attach(make_engine(index, llm, node_postprocessors=[Permissions()]), cache)
    await ask(engine, QUESTION)
    token = hidden.set(("login",))
    answers = [(await ask(engine, question))[0] for question in (REWORDING, QUESTION)]
    hidden.reset(token)
    assert "Answer 1." not in answers


def test_text_that_a_postprocessor_brings_in_is_evidence(llm, cache):
    index = make_index([document("password", window="Use the app.")])
    window = MetadataReplacementPostProcessor("window")
    engine = attach(make_engine(index, llm, node_postprocessors=[window]), cache)
    engine.query(QUESTION)
    assert mark(engine.query(QUESTION))
    index.update_ref_doc(document("password", window="Use the site."))
    assert not mark(engine.query(QUESTION))


def test_a_bundle_that_steers_retrieval_is_held_to_what_it_retrieves(engine):
    engine.query(QUESTION)
    steered = engine.query(QueryBundle(QUESTION, custom_embedding_strs=["reset refund days open"]))
    assert not mark(steered)
    assert TEXTS["refund"] in texts(steered)


async def test_a_hit_skips_a_transforms_llm_call_and_still_checks(index, llm, server, cache, ask):
    engine = attach(TransformQueryEngine(make_engine(index, llm), HyDEQueryTransform(llm)), cache)
    server.script("Open the settings page.")
    await ask(engine, QUESTION)
    assert (await ask(engine, REWORDING))[0] == "Answer 2."
    assert server.calls == 2
    CHANGES["edited"](index)
    assert (await ask(engine, QUESTION))[0] == "Answer 4."


async def test_citations_on_a_hit_point_at_the_same_text(index, llm, cache, ask):
    engine = attach(CitationQueryEngine(VectorIndexRetriever(index), llm=llm), cache)
    _, first = await ask(engine, QUESTION)
    _, hit = await ask(engine, REWORDING)
    assert mark(hit)
    assert texts(hit) == texts(first)
    assert texts(hit)[0] == f"Source 1:\n{TEXTS['password']}\n"
    assert cache.invalidate(sources=index.ref_doc_info["password"].node_ids) == 1


def test_a_changed_image_is_changed_evidence(tmp_path):
    path = tmp_path / "chart.png"
    nodes = [NodeWithScore(node=ImageNode(image_path=str(path)))]
    path.write_bytes(b"one")
    before = contents(nodes, media=True)
    assert contents(nodes, media=True) == before
    path.write_bytes(b"two")
    assert contents(nodes, media=True) != before


@pytest.mark.parametrize("by", ["node", "document", "name"])
def test_invalidation_removes_just_the_dependent_entries(index, llm, cache, by):
    engine = attach(make_engine(index, llm, top_k=1), cache)
    node = engine.query(QUESTION).source_nodes[0]
    engine.query(OTHER)
    source = {"node": node.node_id, "document": "password", "name": "password.md"}[by]
    assert cache.invalidate(sources=source) == 1
    assert mark(engine.query(OTHER))
    assert not mark(engine.query(QUESTION))


def test_an_invalidation_just_after_retrieval_stops_the_write(index, llm, cache):
    class Invalidates(BaseNodePostprocessor):
        def _postprocess_nodes(self, nodes, query_bundle=None):
            cache.invalidate(sources=["password"])
            return nodes

    attach(make_engine(index, llm, node_postprocessors=[Invalidates()]), cache).query(QUESTION)
    assert cache.stats().entries == 0


def test_ingestion_by_another_process_is_noticed(tmp_path, llm, cache):
    def answer():
        client = QdrantClient(path=str(tmp_path))
        index = VectorStoreIndex.from_vector_store(QdrantVectorStore("help", client), Words())
        response = attach(make_engine(index, llm), cache).query(QUESTION)
        client.close()
        return str(response)

    client = QdrantClient(path=str(tmp_path))
    store = QdrantVectorStore("help", client)
    make_index(storage_context=StorageContext.from_defaults(vector_store=store))
    login = next(node for node in store.get_nodes() if node.ref_doc_id == "login")
    client.close()
    assert answer() == answer() == "Answer 1."
    delete = f"QdrantClient(path={str(tmp_path)!r}).delete('help', [{login.node_id!r}])"
    subprocess.run(
        [sys.executable, "-c", f"from qdrant_client import QdrantClient; {delete}"], check=True
    )
    assert answer() == "Answer 2."


def test_no_order_of_changes_brings_a_stale_answer(llm, server, cache):
    server.respond = lambda body: body["messages"][-1]["content"].split("-" * 21)[1]
    rng, index = random.Random(0), make_index()
    engine, hits = attach(make_engine(index, llm), cache), 0
    for _ in range(40):
        name = rng.choice([*TEXTS, "new"])
        if rng.random() < 0.5:
            index.delete_ref_doc(name, delete_from_docstore=True)
            if rng.random() < 0.8:
                words = rng.choices(["reset", "password", "refund", "long", "page"], k=4)
                index.insert(document(name, " ".join(words)))
        question = rng.choice([QUESTION, OTHER])
        response = engine.query(question)
        hits += bool(mark(response))
        live = "\n\n".join(node.text for node in engine.retrieve(QueryBundle(question)))
        assert str(response).strip() == live
    assert hits > 10


def test_an_invalidation_during_a_check_stops_the_write_of_what_it_found(index, llm, cache):
    class Invalidates(BaseNodePostprocessor):
        def _postprocess_nodes(self, nodes, query_bundle=None):
            cache.invalidate(sources=["new"])
            return nodes

    engine = attach(make_engine(index, llm, node_postprocessors=[Invalidates()]), cache)
    engine.query(QUESTION)
    CHANGES["outranked"](index)
    engine.query(QUESTION)
    assert cache.stats().not_stored == {"invalidated": 1}
