import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from semcache_integrations.adapters import idle
from semcache_integrations.llamaindex import attach
from tests import provider_server
from tests.llamaindex.corpus import QUESTION, REWORDING, make_engine, mark, texts

ANSWER = "Open  the\nsettings page. "


@pytest.fixture
def cache(make_cache):
    return make_cache(max_wait=600)


@pytest.fixture
def engine(index, llm, server, cache):
    server.respond = lambda body: ANSWER
    return attach(make_engine(index, llm, streaming=True), cache)


async def test_a_hit_streams_the_same_text(engine, server, ask):
    _, first = await ask(engine, QUESTION)
    text, hit = await ask(engine, REWORDING)
    assert (text, type(hit), texts(hit), server.calls) == (ANSWER, type(first), texts(first), 1)


def test_streamed_and_whole_answers_share_an_entry(engine, index, llm, cache):
    assert attach(make_engine(index, llm), cache).query(QUESTION).response == ANSWER
    hit = engine.query(QUESTION)
    assert mark(hit)
    assert len(list(hit.response_gen)) == 4


def test_a_stream_is_stored_only_once_it_is_drained(engine, cache):
    tokens = engine.query(QUESTION).response_gen
    next(tokens)
    assert cache.stats().entries == 0
    list(tokens)
    assert cache.stats().entries == 1


def test_an_invalidation_during_the_stream_stops_the_write(engine, cache):
    response = engine.query(QUESTION)
    cache.invalidate(sources=["password"])
    assert str(response) == ANSWER
    assert cache.stats().entries == 0


def test_a_stream_that_the_provider_breaks_off_is_not_stored(engine, cache, monkeypatch):
    def broken_off(model, reply):
        whole, chunks = provider_server._openai_chat(model, reply)
        return whole, chunks[:3]

    monkeypatch.setitem(provider_server._DIALECTS, "/chat/completions", broken_off)
    assert str(engine.query(QUESTION)) == "Open  the\n"
    assert cache.stats().not_stored == {"truncated": 1}


@pytest.mark.parametrize("how", ["closed", "dropped", "dropped unread", "kept"])
def test_an_abandoned_stream_frees_the_others(engine, cache, monkeypatch, how):
    monkeypatch.setattr(idle, "IDLE_SECONDS", 0.1 if how == "kept" else 600)
    response = engine.query(QUESTION)
    if how != "dropped unread":
        next(response.response_gen)
    if how == "closed":
        response.response_gen.close()
    elif how != "kept":
        del response
    other = ThreadPoolExecutor().submit(engine.query, QUESTION).result(timeout=20)
    assert not mark(other)
    assert cache.stats().entries == 0


async def test_duplicates_that_are_read_later_do_not_wait_on_each_other(engine, cache):
    batch = asyncio.gather(*(engine.aquery(QUESTION) for _ in range(32)))
    first, *_ = await asyncio.wait_for(batch, 20)
    assert str(await first.get_response()) == ANSWER
    assert cache.stats().entries == 1
