import asyncio
import operator
import pickle
from functools import reduce

import pytest
from langchain_core.language_models import FakeListLLM
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import ConfigurableField

from semcache_integrations.errors import ConfigurationError
from semcache_integrations.langchain import cached
from tests.langchain.models import QUESTION, REWORDED, Chat, text

pytestmark = pytest.mark.usefixtures("alone")


def whole(chunks):
    return text(reduce(operator.add, chunks))


def test_a_drained_stream_is_stored_and_a_hit_arrives_as_chunks(cache, model):
    first = whole(cached(model, cache).stream(QUESTION))
    chunks = list(cached(model, cache).stream(REWORDED))
    assert len(chunks) > 2 and whole(chunks) == first == text(cached(model, cache).invoke(QUESTION))
    assert model.calls == 1


async def test_astream_does_the_same(cache, model):
    first = whole([chunk async for chunk in cached(model, cache).astream(QUESTION)])
    chunks = [chunk async for chunk in cached(model, cache).astream(REWORDED)]
    assert len(chunks) > 2 and whole(chunks) == first
    assert cache.stats().requests == 2


def test_an_abandoned_stream_stores_nothing(cache, model):
    stream = cached(model, cache).stream(QUESTION)
    assert text(next(stream)) == "Here"
    stream.close()
    assert cache.stats().entries == 0


async def test_an_abandoned_async_stream_stores_nothing(cache, model):
    stream = cached(model, cache).astream(QUESTION)
    await anext(stream)
    await stream.aclose()
    assert cache.stats().entries == 0


def test_the_model_passed_in_stays_uncached(cache, model):
    first = text(cached(model, cache).invoke(QUESTION))
    assert text(model.invoke(QUESTION)) != first and model.cache is None


def test_a_stream_keeps_the_scope_in_which_it_was_opened(cache, model):
    with cache.scope(tenant="a"):
        stream = cached(model, cache).stream(QUESTION)
    first = whole(stream)
    assert whole(cached(model, cache).stream(QUESTION)) != first
    assert whole(cached(model, cache).stream(QUESTION, {"metadata": {"tenant_id": "a"}})) == first


async def test_a_chains_events_show_a_hit_as_one_streamed_model_run(cache):
    chain = cached(Chat(), cache) | StrOutputParser()
    first = chain.invoke(QUESTION)
    events = [e async for e in chain.astream_events(REWORDED) if "chat_model" in e["event"]]
    assert [(e["name"]) for e in events if e["event"].endswith("start")] == ["Chat"]
    assert whole(e["data"]["chunk"] for e in events if e["event"].endswith("stream")) == first


def test_a_model_that_cannot_stream_is_looked_up_once(cache):
    model = cached(FakeListLLM(responses=["Red.", "Green."]), cache)
    assert [list(model.stream(QUESTION)) for _ in range(2)] == [["Red."]] * 2
    assert cache.stats().requests == 2


def test_bound_fallback_and_already_cached_models_are_accepted(cache, model):
    wrapped = cached(cached(model.bind(top_k=1).with_fallbacks([Chat()]), cache), cache)
    assert whole(wrapped.stream(QUESTION)) == whole(wrapped.stream(QUESTION))
    assert cache.stats().requests == 2


def test_a_chain_is_refused_with_advice(cache):
    with pytest.raises(ConfigurationError, match="the model itself"):
        cached(Chat() | StrOutputParser(), cache)


@pytest.mark.parametrize("asynchronous", [False, True])
async def test_a_stream_left_unread_frees_others_and_is_stored_if_drained(cache, asynchronous):
    model = cached(Chat(), cache)
    stream = model.astream(QUESTION) if asynchronous else model.stream(QUESTION)
    head = await anext(stream) if asynchronous else next(stream)
    # Far below the default `max_wait`, which a caller who is never freed sits out.
    await asyncio.wait_for(asyncio.to_thread(model.invoke, QUESTION), 10)
    rest = [chunk async for chunk in stream] if asynchronous else list(stream)
    assert model.invoke(QUESTION).text == whole([head, *rest])


def test_a_model_with_configurable_fields_is_cached_by_their_values(cache, model):
    wrapped = cached(model.configurable_fields(persona=ConfigurableField("persona")), cache)
    replies = [whole(wrapped.stream(QUESTION, {"configurable": {"persona": p}})) for p in "aba"]
    assert replies[0] == replies[2] != replies[1]


def test_a_cached_model_pickles_as_the_model_that_it_was(cache):
    model = FakeListLLM(responses=["Yes."])
    assert pickle.loads(pickle.dumps(cached(model, cache))) == model
