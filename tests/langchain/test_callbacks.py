"""Other handlers hear what they heard without the cache, and every call is accounted for."""

import threading
from functools import partial

import pytest
from langchain_core.callbacks import AsyncCallbackHandler, BaseCallbackHandler
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

from semcache_integrations.langchain import cached
from tests.langchain.models import OTHER, QUESTION, Chat, reasons, text


class Listener(BaseCallbackHandler):
    def __init__(self):
        self.heard = []

    def on_llm_start(self, *_, **__):
        self.heard.append("start")

    def on_llm_end(self, *_, **__):
        self.heard.append("end")


class AsyncListener(AsyncCallbackHandler):
    def __init__(self):
        self.heard = []

    async def on_llm_start(self, *_, **__):
        self.heard.append("start")

    async def on_llm_end(self, *_, **__):
        self.heard.append("end")


@pytest.mark.parametrize("way", ["ainvoke", "astream", "cached astream", "uncached ainvoke"])
async def test_every_handler_and_tracer_hears_an_async_call_start_and_end(cache, model, way):
    listeners, tracer = [Listener(), AsyncListener()], RunCollectorCallbackHandler()
    config = {"callbacks": [*listeners, tracer]}
    model.cache = False if way.startswith("uncached") else None
    model = cached(model, cache) if way.startswith("cached") else model
    if way.endswith("astream"):
        assert [chunk async for chunk in model.astream(QUESTION, config)]
    else:
        await model.ainvoke(QUESTION, config)
    assert [each.heard for each in listeners] == [["start", "end"]] * 2
    assert len(tracer.traced_runs) == 1


async def test_a_stream_that_goes_around_the_cache_is_counted(cache, model, events):
    list(model.stream(QUESTION))
    assert [chunk async for chunk in model.astream(QUESTION)]
    assert reasons(events, "bypass") == ["streamed"] * 2
    assert "cached(model, cache)" in events[0].detail


def test_no_other_stream_is_counted_so(cache, model, events):
    for _ in range(2):
        list(cached(model, cache).stream(QUESTION))
    list(type(model)(cache=False).stream(QUESTION))
    assert not reasons(events, "bypass") and cache.stats().requests == 2


def test_a_reply_from_the_model_says_why_it_was_not_a_hit(cache):
    model = Chat()
    miss = model.invoke(QUESTION).response_metadata["semcache"]
    assert (miss["outcome"], miss["reason"], miss["stored"]) == ("miss", "no_candidate", True)
    bypass = model.invoke("What time is it now?").response_metadata["semcache"]
    assert (bypass["outcome"], bypass["reason"]) == ("bypass", "time_sensitive")
    *chunks, last = cached(model, cache).stream(OTHER)
    assert sum(chunks[1:], chunks[0] + last).response_metadata["semcache"]["outcome"] == "miss"


async def test_an_async_call_never_reads_the_store_on_the_event_loop(cache, monkeypatch):
    threads = set()

    def noting(real, *args, **options):
        threads.add(threading.current_thread())
        return real(*args, **options)

    for name in ("stored_wording", "ticket", "admit"):
        monkeypatch.setattr(cache, name, partial(noting, getattr(cache, name)))
    chat = [OTHER, ("ai", "Norway."), QUESTION]
    assert [chunk async for chunk in cached(Chat(), cache).astream(chat)]
    assert await (Chat() | text).ainvoke(chat)
    assert threads and threading.current_thread() not in threads
