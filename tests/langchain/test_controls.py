"""Per-call controls, stampedes and retries."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.exceptions import OutputParserException
from langchain_core.globals import set_llm_cache
from langchain_core.messages import HumanMessage
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langchain_core.runnables import RunnableLambda

from semcache_integrations import RequestClass
from semcache_integrations.langchain import LangChainCache
from tests.langchain.models import QUESTION, Chat, SlowChat, reasons, text

# Far below the default `max_wait`, which a caller who is never freed sits out.
PATIENCE = 10


def test_skip_neither_reads_nor_writes(cache, model):
    first = text(model.invoke(QUESTION))
    assert text(model.invoke(QUESTION, {"metadata": {"semcache": "skip"}})) != first
    with cache.skip():
        assert text(model.invoke(QUESTION)) != first
    assert text(model.invoke(QUESTION)) == first


def test_refresh_replaces_the_answer(cache, model):
    first = text(model.invoke(QUESTION))
    second = text(model.invoke(QUESTION, {"metadata": {"semcache": "refresh"}}))
    assert first != second == text(model.invoke(QUESTION))
    with cache.refresh():
        third = text(model.invoke(QUESTION))
    assert second != third == text(model.invoke(QUESTION))


def test_a_misspelt_control_bypasses_and_says_what_is_allowed(model, events):
    model.invoke(QUESTION, {"metadata": {"semcache": "skipp"}})
    assert ['"skip" or "refresh"' in e.detail for e in events if e.kind == "bypass"] == [True]


def test_metadata_names_the_route_and_meets_require_tenant(make_cache, model):
    classes = [RequestClass("billing", route="billing", cache=False)]
    set_llm_cache(LangChainCache(make_cache(classes=classes, require_tenant=True)))

    def is_cached(**metadata):
        first, second = (model.invoke(QUESTION, {"metadata": metadata}) for _ in range(2))
        return text(first) == text(second)

    assert is_cached(tenant_id="a", route="help")
    assert not is_cached(tenant_id="a", route="billing")
    assert not is_cached(route="help")


def test_only_a_temperature_that_the_app_set_bypasses(events):
    class Warm(Chat):
        temperature: float = 1.0

    Warm().invoke(QUESTION)
    assert not reasons(events, "bypass")
    Warm(temperature=1.0).invoke(QUESTION)
    Chat().bind(temperature=0.9).invoke(QUESTION)
    assert len(reasons(events, "bypass")) == 2


def test_32_threads_make_one_call(model):
    model.probe.before = lambda _: time.sleep(0.1)
    with ThreadPoolExecutor(32) as pool:
        replies = set(map(text, pool.map(model.invoke, [QUESTION] * 32)))
    assert len(replies) == model.calls == 1


async def test_32_tasks_make_one_call(model):
    model.probe.before = lambda _: time.sleep(0.1)
    replies = await asyncio.gather(*(model.ainvoke(QUESTION) for _ in range(32)))
    assert len(set(map(text, replies))) == model.calls == 1


def test_a_failed_leader_frees_the_other_threads(model):
    def fail_first(number):
        if number == 1:
            time.sleep(0.1)
            raise ConnectionError

    model.probe.before = fail_first
    with ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(model.invoke, QUESTION) for _ in range(8)]
        assert sum(future.exception(PATIENCE) is not None for future in futures) == 1


async def test_a_cancelled_leader_frees_the_other_tasks():
    model = SlowChat(delay=60)
    leader = asyncio.create_task(model.ainvoke(QUESTION))
    while not model.calls:
        await asyncio.sleep(0.01)
    follower = asyncio.create_task(model.ainvoke(QUESTION))
    await asyncio.sleep(0.05)
    leader.cancel()
    assert (await asyncio.wait_for(follower, PATIENCE)).text


async def test_a_failed_leader_frees_its_duplicate_in_the_same_generate():
    batch = SlowChat(fails=True).agenerate([[HumanMessage(QUESTION)]] * 2)
    with pytest.raises(ConnectionError):
        await asyncio.wait_for(batch, PATIENCE)


async def test_duplicates_in_a_batch_never_deadlock(cache, model):
    assert len(await asyncio.wait_for(model.abatch([QUESTION] * 4), PATIENCE)) == 4
    cache.clear()
    batch = asyncio.to_thread(model.batch, [QUESTION] * 4)
    assert len(await asyncio.wait_for(batch, PATIENCE)) == 4
    assert cache.stats().entries == 1


PARSED = {
    "parser": lambda model: model | JsonOutputParser(),
    "function": lambda model: model | StrOutputParser() | json.loads,
    "inline": lambda model: RunnableLambda(lambda q: json.loads(text(model.invoke(q)))),
}


@pytest.mark.parametrize("parsed", PARSED)
def test_a_retry_after_a_parser_failure_reaches_the_model(model, parsed):
    model.probe.script = ["Not JSON.", '{"ok": true}']
    chain = PARSED[parsed](model).with_retry(wait_exponential_jitter=False)
    assert chain.invoke(QUESTION) == chain.invoke(QUESTION) == {"ok": True}
    assert model.calls == 2


@pytest.mark.parametrize("parsed", PARSED)
async def test_so_does_the_apps_own_retry_even_after_a_hit(model, parsed):
    model.probe.script = ["Not JSON.", "Nor this.", '{"ok": true}']
    model.invoke(QUESTION)
    for _ in range(2):
        with pytest.raises(ValueError):
            await PARSED[parsed](model).ainvoke(QUESTION)
    assert PARSED[parsed](model).invoke(QUESTION) == {"ok": True}


def test_a_parser_that_runs_apart_from_the_model_removes_the_answer_too(cache, model):
    with pytest.raises(OutputParserException):
        JsonOutputParser().invoke(model.invoke(QUESTION))
    assert cache.stats().entries == 0
