"""Chat engines."""

import pytest
from llama_index.core.chat_engine import (
    CondensePlusContextChatEngine,
    CondenseQuestionChatEngine,
    ContextChatEngine,
)
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.retrievers import VectorIndexRetriever
from llama_index.core.schema import NodeWithScore, TextNode

from semcache_integrations.llamaindex import attach, detach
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

KINDS = [CondenseQuestionChatEngine, ContextChatEngine, CondensePlusContextChatEngine]


@pytest.fixture
def chat(index, llm, cache):
    def chat(kind, corpus_version=None, **options):
        condenses = kind is CondenseQuestionChatEngine
        inner = make_engine(index, llm) if condenses else VectorIndexRetriever(index)
        options.setdefault("memory", ChatMemoryBuffer.from_defaults())
        engine = kind.from_defaults(inner, llm=llm, **options)
        return attach(engine, cache, corpus_version=corpus_version)

    return chat


async def say(engine, method, message):
    reply = getattr(engine, method)(message)
    reply = await reply if method.startswith("a") else reply
    if method == "stream_chat":
        return "".join(reply.response_gen), reply
    if method == "astream_chat":
        return "".join([token async for token in reply.async_response_gen()]), reply
    return str(reply), reply


@pytest.mark.parametrize("method", ["chat", "achat", "stream_chat", "astream_chat"])
@pytest.mark.parametrize("kind", KINDS)
async def test_a_chat_hits_remembers_and_stays_fresh(chat, index, kind, method):
    _, first = await say(chat(kind), method, QUESTION)
    engine = chat(kind)
    text, hit = await say(engine, method, REWORDING)
    assert (text, mark(first), mark(hit)["layer"]) == ("Answer 1.", None, "semantic")
    assert [message.content for message in engine.chat_history] == [REWORDING, "Answer 1."]
    # LlamaIndex itself lists no sources for this one.
    if (kind, method) != (CondenseQuestionChatEngine, "astream_chat"):
        assert texts(hit) == texts(first) == [TEXTS["password"], TEXTS["login"]]
    index.update_ref_doc(document("password", "Reset a password by post."))
    assert (await say(chat(kind), method, QUESTION))[0] == "Answer 2."


@pytest.mark.parametrize("kind", KINDS)
def test_a_follow_up_is_shared_only_after_the_same_history(chat, server, kind):
    def respond(body):
        prompt = body["messages"][-1]["content"]
        if "tandalone question" in prompt:
            return OTHER if OTHER in prompt else QUESTION
        return f"Answer {server.calls}."

    def follow_up(opening):
        history = [ChatMessage(opening), ChatMessage("See the help page.", role="assistant")]
        return chat(kind).chat("Are there other ways?", chat_history=history)

    server.respond = respond
    assert [bool(mark(follow_up(opening))) for opening in (QUESTION, OTHER, QUESTION)] == [
        False,
        False,
        True,
    ]


def test_a_whole_conversation_hits_with_the_default_memory(chat, server):
    for _ in range(2):
        engine = chat(ContextChatEngine, memory=None)
        assert [str(engine.chat(turn)) for turn in (QUESTION, OTHER)] == ["Answer 1.", "Answer 2."]


@pytest.mark.parametrize("kind", KINDS)
def test_an_invalidation_during_a_chats_retrieval_stops_the_write(chat, cache, kind, monkeypatch):
    def embed(self, query):
        cache.invalidate(sources=["password"])
        return self._get_text_embedding(query)

    monkeypatch.setattr(Words, "_get_query_embedding", embed)
    chat(kind).chat(QUESTION)
    assert cache.stats().not_stored == {"invalidated": 1}


def test_system_prompts_share_nothing(chat):
    chat(ContextChatEngine, system_prompt="Be brief.").chat(QUESTION)
    assert not mark(chat(ContextChatEngine, system_prompt="Be warm.").chat(QUESTION))


def test_an_address_from_the_history_is_not_stored(chat, server, cache):
    server.script("We sent a link to ann.lee@gmail.com.")
    chat(ContextChatEngine).chat(QUESTION, chat_history=[ChatMessage("I am ann.lee@gmail.com")])
    assert cache.stats().not_stored == {"personal_data": 1}


@pytest.mark.parametrize("version", [None, "1"])
def test_chunks_from_the_caller_are_evidence(llm, cache, version):
    def answer(text):
        engine = ContextChatEngine.from_defaults(VectorIndexRetriever(make_index([])), llm=llm)
        attach(engine, cache, corpus_version=version)
        return str(engine.chat(QUESTION, prev_chunks=[NodeWithScore(node=TextNode(text=text))]))

    assert list(map(answer, ["Call.", "Call.", "Write."])) == ["Answer 1."] * 2 + ["Answer 2."]


@pytest.mark.parametrize("kind", KINDS)
def test_a_version_skips_a_chats_retrieval(chat, kind, monkeypatch):
    first = chat(kind, "1").chat(QUESTION)
    monkeypatch.setattr(VectorIndexRetriever, "_retrieve", lambda *_: pytest.fail("retrieved"))
    assert texts(chat(kind, "1").chat(QUESTION)) == texts(first)


@pytest.mark.parametrize("kind", KINDS)
def test_a_detached_chat_calls_the_llm(chat, kind):
    engine = chat(kind)
    engine.chat(QUESTION)
    engine.reset()
    assert str(detach(engine).chat(QUESTION)) == "Answer 2."


def test_a_chats_query_engine_stays_uncached_for_others(index, llm, cache):
    inner = make_engine(index, llm)
    attach(CondenseQuestionChatEngine.from_defaults(inner, llm=llm), cache).chat(QUESTION)
    assert str(inner.query(QUESTION)) == "Answer 2."


def test_a_chat_over_an_attached_engine_streams_its_hits(engine, llm):
    engine.query(QUESTION)
    reply = CondenseQuestionChatEngine.from_defaults(engine, llm=llm).stream_chat(REWORDING)
    assert list(reply.response_gen) == ["Answer ", "1."]
