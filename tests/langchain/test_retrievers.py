"""`cached(retriever)` gives a rewording the first wording's documents, as they are now."""

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.retrievers import BaseRetriever
from langchain_core.vectorstores import InMemoryVectorStore, VectorStoreRetriever

from semcache_integrations.langchain import cached
from tests.langchain.models import OTHER, QUESTION, REWORDED, Chat, Shelf, text
from tests.langchain.test_rag import LINKS, rag


@pytest.fixture
def store():
    """Its embeddings are hashes, so each wording finds other documents."""
    documents = [Document(f"Help page {n}.", id=str(n)) for n in range(30)]
    return InMemoryVectorStore.from_documents(documents, DeterministicFakeEmbedding(size=16))


@pytest.fixture
def chain(store, cache):
    return rag(cached(store.as_retriever(), cache), Chat())


async def test_a_rewording_that_finds_other_documents_still_hits(store, cache, chain):
    assert store.similarity_search(QUESTION) != store.similarity_search(REWORDED)
    assert chain.invoke(QUESTION) == await chain.ainvoke(REWORDED) != chain.invoke(OTHER)
    assert (cache.stats().requests, cache.stats().hits) == (3, 1)
    assert isinstance(cached(store.as_retriever(), cache), VectorStoreRetriever)


@pytest.mark.parametrize("change", ["edit", "delete", "add", "add near the rewording"])
def test_a_change_to_the_documents_reaches_the_model(store, chain, change):
    first, best = chain.invoke(QUESTION), store.similarity_search(QUESTION)[0]
    if change in ("edit", "delete"):
        store.delete([best.id])
    new = {"edit": "A new page.", "add": QUESTION, "add near the rewording": REWORDED}
    store.add_texts([new.get(change, "Help page 0.")])
    assert chain.invoke(REWORDED) != first


def test_a_refresh_through_a_rewording_replaces_the_answer_for_both(cache, chain):
    first = chain.invoke(QUESTION)
    with cache.refresh():
        second = chain.invoke(REWORDED)
    assert first != second == chain.invoke(QUESTION)


def test_a_wording_stays_within_its_tenant_and_out_of_a_skipped_call(cache):
    shelf = Shelf(documents=[LINKS])
    retriever = cached(shelf, cache)
    for question, tenant in ((QUESTION, "a"), (REWORDED, "b"), (REWORDED, "a")):
        retriever.invoke(question, {"configurable": {"tenant_id": tenant}})
    with cache.scope(tenant="a"), cache.skip():
        retriever.invoke(REWORDED)
    assert shelf.queries == [QUESTION, REWORDED, REWORDED, QUESTION, REWORDED]


def test_a_wording_that_names_its_asker_is_searched_for_nobody_else(cache):
    shelf = Shelf(documents=[LINKS])
    for question in (f"Hi, I'm Alice. {QUESTION}", QUESTION):
        cached(shelf, cache).invoke(question)
    assert shelf.queries[-1] == QUESTION


def test_the_retriever_works_when_the_cache_does_not(cache, store):
    retriever = cached(store.as_retriever(), cache)
    cache.close()
    assert retriever.invoke(REWORDED) == store.similarity_search(REWORDED)


async def test_any_retriever_gives_a_new_document_that_only_the_rewording_finds(cache):
    class ByWording(BaseRetriever):
        pages: dict

        def _get_relevant_documents(self, query):
            return [Document(page) for page in self.pages[query]]

    retriever = ByWording(pages={QUESTION: ["Reset.", "Login."], REWORDED: ["Reset.", "Email."]})
    chain = rag(cached(retriever, cache), Chat())
    first = chain.invoke(QUESTION)
    assert chain.invoke(REWORDED) == await chain.ainvoke(REWORDED) == first
    retriever.pages[REWORDED].insert(0, "The new way.")
    assert first != chain.invoke(REWORDED) == await chain.ainvoke(REWORDED)
    del retriever.pages[REWORDED]
    with pytest.raises(KeyError):
        chain.invoke(REWORDED)


def test_a_wording_that_led_to_no_answer_is_not_forced_on_whoever_rephrases(cache):
    shelf = Shelf(documents=[LINKS])
    chain = rag(cached(shelf, cache), Chat(script=["I don't know."]))
    chain.invoke(QUESTION)
    answer = chain.invoke(REWORDED)
    assert shelf.queries == [QUESTION, REWORDED] and chain.invoke(QUESTION) == answer


@pytest.mark.parametrize("asynchronous", [False, True])
async def test_a_retriever_that_calls_a_model_searches_only_once(cache, model, asynchronous):
    class Rewriting(BaseRetriever):
        def _get_relevant_documents(self, query):
            return [Document(text(model.invoke(f"Write a search query for: {query}")))]

    model.cache, retriever = False, cached(Rewriting(), cache)
    for question in (QUESTION, REWORDED, REWORDED):
        await retriever.ainvoke(question) if asynchronous else retriever.invoke(question)
    assert model.calls == 3


def test_a_retriever_that_starts_to_call_a_model_searches_once_for_each_question(cache):
    shelf, model = Shelf(documents=[LINKS]), Chat(cache=False)
    retriever = cached(shelf, cache)
    retriever.invoke(QUESTION)
    shelf.during = lambda: model.invoke(OTHER)
    for _ in range(3):
        retriever.invoke(REWORDED)
    assert model.calls == 3
