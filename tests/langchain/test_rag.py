from operator import itemgetter
from typing import TypedDict

import numpy as np
import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda, RunnableParallel, RunnablePassthrough
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_text_splitters import CharacterTextSplitter
from langgraph.graph import START, StateGraph

from semcache_integrations.langchain import answering, cached, runs
from semcache_integrations.langchain.documents import cites_by_position
from tests.langchain.models import OTHER, QUESTION, REWORDED, Chat, Shelf, reasons, text


def document(name, content):
    return Document(content, id=name, metadata={"source": f"{name}.md"})


RESET = document("reset", "Open Settings.\nThen choose 'Security'.")
LINKS = document("links", "A reset link lasts for one hour.")
SHIPPING = document("shipping", "We ship to Norway and Chile.")

IN_HUMAN = ChatPromptTemplate.from_template("Use this:\n{context}\n\nQuestion: {question}")
IN_SYSTEM = ChatPromptTemplate([("system", "Use this:\n{context}"), ("human", "{question}")])

FORMATS = {
    "joined": lambda docs: "\n\n".join(d.page_content for d in docs),
    "numbered": lambda docs: "\n".join(f"Doc {i}: {d.page_content}" for i, d in enumerate(docs, 1)),
    "tagged": lambda docs: "".join(
        f"<doc from='{d.metadata['source']}'>{d.page_content}</doc>" for d in docs
    ),
    "credited": lambda docs: "\n".join(f"{d.page_content} (from {d.id})" for d in docs),
    "printed": lambda docs: docs,
}


@pytest.fixture
def shelf():
    return Shelf(documents=[RESET, LINKS])


def rag(shelf, model, template=IN_HUMAN, form=FORMATS["joined"]):
    inputs = {"context": shelf | form, "question": RunnablePassthrough()}
    return inputs | template | model | StrOutputParser()


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("template", [IN_HUMAN, IN_SYSTEM], ids=["human", "system"])
def test_the_same_documents_hit_in_any_order_and_others_miss(shelf, model, template, form):
    chain = rag(shelf, model, template, FORMATS[form])
    first = chain.invoke(QUESTION)
    shelf.documents = [LINKS, RESET]
    assert chain.invoke(REWORDED) == first
    edited = document("links", "A reset link lasts for two hours.")
    for documents in ([RESET], [RESET, edited], [RESET, LINKS, SHIPPING], []):
        shelf.documents = documents
        assert chain.invoke(QUESTION) != first


async def test_an_async_streamed_chain_hits_and_is_tagged(shelf, cache, alone):
    chain = rag(shelf, cached(Chat(), cache))
    first = "".join([piece async for piece in chain.astream(QUESTION)])
    assert await chain.ainvoke(REWORDED) == first == "".join(chain.stream(REWORDED))
    assert cache.invalidate(sources="links") == 1


@pytest.mark.parametrize("hit_first", [True, False])
def test_new_ids_invalidate_after_a_reingestion(shelf, model, cache, hit_first):
    chain = rag(shelf, model)
    first = chain.invoke(QUESTION)
    shelf.documents = [RESET.model_copy(update={"id": "reset-2"}), LINKS]
    if hit_first:
        assert chain.invoke(QUESTION) == first
    assert cache.invalidate(sources="reset-2") == hit_first
    assert chain.invoke(QUESTION) != first


def test_an_answer_that_cites_by_position_needs_the_same_order(shelf):
    chain = rag(shelf, Chat(script=["Open Settings [1].", "Open Settings [2]."]))
    assert chain.invoke(QUESTION) == chain.invoke(REWORDED)
    shelf.documents = [LINKS, RESET]
    assert [chain.invoke(QUESTION) for _ in range(2)] == ["Open Settings [2]."] * 2


@pytest.mark.parametrize(
    "answer",
    ["See [2].", "So (1).", "Document 2 says so.", "Per the second passage.", '{"citations": [0]}'],
)
def test_positions_are_seen_in_their_usual_forms(answer):
    assert cites_by_position(answer)
    assert not cites_by_position("First open Settings. The link lasts 24 hours.")


@pytest.mark.parametrize(
    "form",
    [
        lambda docs: f"Old rule: {docs[0].page_content}\nNew rule: {docs[1].page_content}",
        lambda docs: f"Plan 10: {docs[0].page_content}\nPlan 20: {docs[1].page_content}",
    ],
)
def test_documents_with_roles_cannot_swap_places(shelf, form):
    chain = rag(shelf, Chat(), form=form)
    first = chain.invoke(QUESTION)
    shelf.documents = [LINKS, RESET]
    assert chain.invoke(QUESTION) != first


def test_documents_cannot_swap_the_sources_shown_beside_them(shelf):
    chain = rag(shelf, Chat(), form=FORMATS["tagged"])
    first = chain.invoke(QUESTION)
    shelf.documents = [document("reset", LINKS.page_content), document("links", RESET.page_content)]
    assert chain.invoke(QUESTION) != first


def test_a_document_may_quote_the_question(shelf):
    shelf.documents = [document("faq", f"{QUESTION} Open Settings."), LINKS]
    chain = rag(shelf, Chat())
    assert chain.invoke(QUESTION) == chain.invoke(REWORDED)


@pytest.mark.parametrize("source", ["reset", "links.md"])
@pytest.mark.parametrize("form", [*FORMATS.values()])
def test_entries_are_tagged_with_ids_and_sources(cache, shelf, form, source):
    rag(shelf, Chat(), form=form).invoke(QUESTION)
    assert cache.invalidate(sources=["shipping"]) == 0
    assert cache.invalidate(sources=[source]) == 1


def test_split_and_shortened_documents_are_tagged(cache):
    long = document("guide", "Open the Settings page and then find the Security tab. " * 9)
    pieces = CharacterTextSplitter(" ", chunk_size=200, chunk_overlap=0).split_documents([long])
    rag(Shelf(documents=pieces), Chat(), form=lambda d: d[0].page_content[:90]).invoke(QUESTION)
    assert cache.invalidate(sources="guide.md") == 1


def test_parallel_branches_are_tagged_with_their_own_documents(cache, shelf, model):
    both = RunnableParallel(
        a=itemgetter("a") | rag(shelf, model),
        b=itemgetter("b") | rag(Shelf(documents=[SHIPPING]), model),
    )
    first = both.invoke({"a": QUESTION, "b": OTHER})
    assert cache.invalidate(sources="shipping") == 1
    second = both.invoke({"a": REWORDED, "b": OTHER})
    assert first["a"] == second["a"] and first["b"] != second["b"]


@pytest.mark.parametrize("moment", ["retrieval", "generation"])
async def test_an_answer_in_the_making_does_not_outlive_an_invalidation(cache, shelf, moment):
    def invalidate(*_):
        cache.invalidate(sources="reset")

    shelf.during = invalidate if moment == "retrieval" else None
    chain = rag(shelf, Chat(before=invalidate if moment == "generation" else None))
    chain.invoke(QUESTION)
    assert cache.stats().entries == 0
    await chain.ainvoke(QUESTION)
    assert cache.stats().entries == 0


def test_an_answer_may_quote_a_documents_address(events):
    shelf = Shelf(documents=[document("contact", "Write to help@acme.com.")])
    rag(shelf, Chat(script=["Write to help@acme.com."])).invoke(QUESTION)
    assert len(reasons(events, "stored")) == 1


class State(TypedDict):
    question: str
    documents: list
    answer: str


def test_a_graph_with_no_retriever_or_template_hits_and_is_tagged(cache):
    store = InMemoryVectorStore.from_documents([RESET, LINKS], DeterministicFakeEmbedding(size=8))
    model = Chat()

    def search(state):
        return {"documents": store.similarity_search(state["question"])}

    def answer(state):
        context = FORMATS["joined"](state["documents"])
        return {"answer": model.invoke(f"{context}\n\nQuestion: {state['question']}").text}

    graph = StateGraph(State).add_sequence([search, answer]).add_edge(START, "search").compile()
    first, second = (graph.invoke({"question": q})["answer"] for q in (QUESTION, REWORDED))
    assert first == second
    assert cache.invalidate(sources="reset") == 1
    assert not runs.runs


def test_a_retrievers_query_names_the_question_in_a_hand_built_prompt(shelf, model):
    @RunnableLambda
    def answer(ticket):
        context = FORMATS["joined"](shelf.invoke(ticket["fields"][0]))
        return text(model.invoke(f"{context}\n\n{ticket['fields'][0]}"))

    assert answer.invoke({"fields": [QUESTION]}) == answer.invoke({"fields": [REWORDED]})


def test_documents_that_a_tool_attached_tag_the_answer(cache):
    call = AIMessage("", tool_calls=[{"name": "search", "args": {}, "id": "a"}])
    Chat().invoke(
        [QUESTION, call, ToolMessage(LINKS.page_content, tool_call_id="a", artifact=[LINKS])]
    )
    assert cache.invalidate(sources="links") == 1


def test_a_prompt_built_out_of_sight_matches_exactly(model):
    replies = [
        text(model.invoke(f"{LINKS.page_content}\n{question}"))
        for question in (QUESTION, REWORDED, QUESTION)
    ]
    assert replies[0] == replies[2] != replies[1]


@pytest.mark.parametrize("naming", ["retriever", "documents", "id"])
def test_imperative_code_names_its_question_and_sources(cache, shelf, model, naming):
    def ask(question):
        with answering(question, "links" if naming == "id" else ()) as block:
            documents = shelf.invoke(question) if naming == "retriever" else shelf.documents
            if naming == "documents":
                block.add_sources(documents)
            return text(model.invoke(f"{FORMATS['joined'](documents)}\nQ: {question}"))

    first = ask(QUESTION)
    assert ask(REWORDED) == first
    assert cache.invalidate(sources="links") == 1
    assert ask(REWORDED) != first


async def test_an_invalidation_inside_the_block_keeps_its_answer_out(cache, model):
    with answering(QUESTION, ["faq"]):
        cache.invalidate(sources="faq")
        model.invoke(QUESTION)
    async with answering(QUESTION, ["faq"]):
        cache.invalidate(sources="faq")
        await model.ainvoke(QUESTION)
    assert cache.stats().not_stored == {"invalidated": 2}


def test_documents_whose_metadata_holds_arrays_are_watched_like_any_others():
    def found(_):
        return [Document("Open Settings.", metadata={"vector": np.ones(3)})]

    chain = RunnableParallel(a=found, b=found) | (lambda _: QUESTION) | Chat()
    assert chain.invoke(QUESTION).text == chain.invoke(QUESTION).text
