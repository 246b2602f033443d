import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from llama_index.core.base.response.schema import PydanticResponse
from llama_index.core.response_synthesizers import ResponseMode
from pydantic import BaseModel, Field

from semcache_integrations.llamaindex import attach
from tests.llamaindex.corpus import (
    OTHER,
    QUESTION,
    REWORDING,
    document,
    make_engine,
    make_index,
    make_llm,
    mark,
    texts,
)
from tests.provider_server import INPUT_TOKENS, OUTPUT_TOKENS, Reply


class Steps(BaseModel):
    """What to do."""

    first_step: str = Field(alias="firstStep")


class Plain(BaseModel):
    """What to do."""

    first_step: str


@pytest.mark.parametrize("mode", [mode for mode in ResponseMode if mode != ResponseMode.NO_TEXT])
async def test_every_response_mode_hits(index, llm, server, cache, ask, mode):
    engine = attach(make_engine(index, llm, response_mode=mode), cache)
    text, first = await ask(engine, QUESTION)
    calls = server.calls
    again, hit = await ask(engine, REWORDING)
    assert (again, texts(hit), server.calls) == (text, texts(first), calls)
    assert (mark(first), mark(hit)["layer"]) == (None, "semantic")


def test_no_text_mode_still_returns_its_nodes(index, llm, cache):
    engine = attach(make_engine(index, llm, response_mode="no_text"), cache)
    assert len(engine.query(QUESTION).source_nodes) == len(engine.query(QUESTION).source_nodes) == 2
    assert cache.stats().entries == 0


@pytest.mark.parametrize("how", ["compact", "tree_summarize", "structured_llm"])
async def test_pydantic_output_comes_back_as_a_new_object(index, llm, server, cache, ask, how):
    server.script('{"first_step": "Open settings", "firstStep": "Open settings"}')
    if how == "structured_llm":
        engine = make_engine(index, llm.as_structured_llm(Plain))
    else:
        schema = Plain if how == "compact" else Steps
        engine = make_engine(index, llm, output_cls=schema, response_mode=how)
    _, first = await ask(attach(engine, cache), QUESTION)
    first.response.first_step = "changed by the app"
    _, hit = await ask(engine, REWORDING)
    assert isinstance(hit, PydanticResponse)
    assert (hit.first_step, type(hit.response)) == ("Open settings", type(first.response))
    assert cache.stats().input_tokens_saved == INPUT_TOKENS


def test_output_that_travels_as_a_tool_call_matches_exactly(index, server, cache):
    server.respond = lambda body: Reply(tool=("Plain", {"first_step": "Open settings"}))
    llm = make_llm(server.url, model="gpt-3.5-turbo")
    engine = attach(make_engine(index, llm, output_cls=Plain), cache)
    engine.query(QUESTION)
    assert mark(engine.query(QUESTION))
    assert not mark(engine.query(REWORDING))


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(("finish", "reason"), [("length", "truncated"), ("refusal", "refused")])
async def test_a_flawed_reply_is_not_stored(
    index, llm, server, cache, ask, streaming, finish, reason
):
    server.script("Open the", Reply("Open the sett", finish=finish))
    engine = make_engine(index, llm, response_mode="refine", streaming=streaming)
    await ask(attach(engine, cache), QUESTION)
    assert (cache.stats().entries, cache.stats().not_stored) == (0, {reason: 1})


async def test_an_error_that_refine_swallows_is_not_stored(index, llm, server, cache, ask):
    server.script('{"first_step": "Open settings"}', "not JSON")
    engine = attach(make_engine(index, llm, response_mode="refine", output_cls=Plain), cache)
    text, _ = await ask(engine, QUESTION)
    assert "Open settings" in text
    assert cache.stats().not_stored == {"run_failed": 1}


def test_an_empty_index_stores_nothing(llm, cache):
    engine = make_engine(make_index([]), llm)
    engine._response_synthesizer._empty_response = "Nothing on file."
    expected = str(engine.query(QUESTION))
    assert str(attach(engine, cache).query(QUESTION)) == expected
    assert cache.stats().not_stored == {"empty_answer": 1}


def test_a_failure_vetoes_only_its_own_run(index, llm, server, cache):
    together = threading.Barrier(2, timeout=20)

    def respond(body):
        together.wait()
        failing = OTHER in body["messages"][-1]["content"]
        time.sleep(0 if failing else 0.2)
        return Reply(status=400) if failing else "Open settings."

    server.respond = respond
    engine = attach(make_engine(index, llm, top_k=1), cache)
    with ThreadPoolExecutor() as pool:
        good, bad = pool.submit(engine.query, QUESTION), pool.submit(engine.query, OTHER)
    assert isinstance(bad.exception(), openai.BadRequestError)
    assert str(good.result()) == "Open settings."
    assert cache.invalidate(sources=["refund"]) == 0
    assert mark(engine.query(QUESTION))


def slowly(body):
    time.sleep(0.3)
    return "Open settings."


@pytest.mark.parametrize("streaming", [False, True])
def test_32_threads_make_one_call(index, llm, server, cache, streaming):
    server.respond = slowly
    engine = attach(make_engine(index, llm, streaming=streaming), cache)
    with ThreadPoolExecutor(32) as pool:
        answers = set(pool.map(lambda _: str(engine.query(QUESTION)), range(32)))
    assert (answers, server.calls) == ({"Open settings."}, 1)


async def test_32_tasks_make_one_call(engine, server):
    server.respond = slowly
    responses = await asyncio.gather(*(engine.aquery(QUESTION) for _ in range(32)))
    assert (set(map(str, responses)), server.calls) == ({"Open settings."}, 1)


@pytest.mark.parametrize("fate", ["fails", "is cancelled"])
async def test_a_lost_leader_frees_the_others(index, llm, server, make_cache, fate):
    called = threading.Event()

    def respond(body):
        if called.is_set():
            return "Open settings."
        called.set()
        time.sleep(0.3)
        return Reply(status=400)

    server.respond = respond
    engine = attach(make_engine(index, llm), make_cache(max_wait=600))
    leader = asyncio.create_task(engine.aquery(QUESTION))
    await asyncio.to_thread(called.wait)
    follower = asyncio.create_task(engine.aquery(QUESTION))
    await asyncio.sleep(0.1)
    if fate == "is cancelled":
        leader.cancel()
    assert str(await asyncio.wait_for(follower, 20)) == "Open settings."
    assert isinstance((await asyncio.gather(leader, return_exceptions=True))[0], BaseException)


def test_shadow_mode_always_calls_the_llm(index, llm, make_cache):
    cache = make_cache(shadow=True)
    engine = attach(make_engine(index, llm), cache)
    engine.query(QUESTION)
    response = engine.query(REWORDING)
    assert (str(response), mark(response)) == ("Answer 2.", None)
    cache.drain()
    [sample] = cache.samples()
    assert (sample.cached_answer, sample.fresh_answer) == ("Answer 1.", "Answer 2.")


def test_one_call_can_skip_or_refresh(engine, cache):
    engine.query(QUESTION)
    with cache.skip():
        assert str(engine.query(QUESTION)) == "Answer 2."
    assert str(engine.query(QUESTION)) == "Answer 1."
    with cache.refresh():
        engine.query(QUESTION)
    assert str(engine.query(QUESTION)) == "Answer 3."


def test_a_hit_can_be_reported_by_its_id(engine, cache):
    engine.query(QUESTION)
    cache.report_wrong(mark(engine.query(REWORDING))["id"])
    assert str(engine.query(REWORDING)) == "Answer 2."


@pytest.mark.parametrize("streaming", [False, True])
async def test_a_hit_saves_the_tokens_of_every_call(index, llm, make_cache, ask, streaming):
    cache = make_cache(prices={"gpt-4o-mini": (1e6, 0)})
    engine = attach(make_engine(index, llm, response_mode="refine", streaming=streaming), cache)
    await ask(engine, QUESTION)
    await ask(engine, QUESTION)
    stats = cache.stats()
    assert (stats.input_tokens_saved, stats.cost_saved) == (2 * INPUT_TOKENS,) * 2
    assert stats.output_tokens_saved == 2 * OUTPUT_TOKENS


@pytest.mark.parametrize(("address", "entries"), [("help@acme.com", 1), ("ann.lee@gmail.com", 0)])
def test_an_address_is_stored_only_if_a_document_gives_it(llm, server, cache, address, entries):
    index = make_index([document("password", "To reset a password, write to help@acme.com.")])
    server.script(f"Write to {address}.")
    attach(make_engine(index, llm), cache).query(QUESTION)
    assert cache.stats().entries == entries
