"""Workflows: second tries, and runs that fail."""

import asyncio

import pytest
from llama_index.core.postprocessor import LLMRerank
from llama_index.core.program import LLMTextCompletionProgram
from llama_index.core.schema import QueryBundle
from llama_index.core.workflow import (
    Context,
    HumanResponseEvent,
    InputRequiredEvent,
    StartEvent,
    StopEvent,
    Workflow,
    step,
)
from pydantic import BaseModel

from semcache_integrations.llamaindex import attach
from tests.llamaindex.corpus import QUESTION, REWORDING, document, make_engine, make_llm, mark


class Doing(Workflow):
    @step
    async def work(self, event: StartEvent) -> StopEvent:
        return StopEvent(await event.work())


@pytest.fixture(params=["llm", "engine"])
def draft(request, index, llm, cache):
    ask = (
        attach(llm, cache).acomplete
        if request.param == "llm"
        else attach(make_engine(index, llm), cache).aquery
    )

    async def draft():
        return str(await ask(QUESTION))

    return draft


async def test_a_run_that_asks_again_gets_another_draft_and_later_runs_get_that(draft, server):
    async def until_good():
        return await draft() if await draft() == "Answer 1." else "good at once"

    assert await Doing().run(work=until_good) == "Answer 2."
    assert (await Doing().run(work=until_good), server.calls) == ("good at once", 2)


async def test_a_workflow_that_goes_on_from_a_saved_context_gets_another_draft(draft):
    class Reviewed(Workflow):
        @step
        async def first(self, event: StartEvent) -> InputRequiredEvent:
            return InputRequiredEvent(prefix=await draft())

        @step
        async def again(self, event: HumanResponseEvent) -> StopEvent:
            return StopEvent(await draft())

    workflow = Reviewed()
    handler = workflow.run()
    shown = await anext(aiter(handler.stream_events()))
    saved = handler.ctx.to_dict()
    await handler.cancel_run()

    handler = workflow.run(ctx=Context.from_dict(workflow, saved))
    handler.ctx.send_event(HumanResponseEvent(response="No."))
    assert [shown.prefix, await handler, await draft()] == ["Answer 1.", "Answer 2.", "Answer 2."]


async def test_a_new_turn_with_a_saved_context_is_a_new_run(draft):
    class Chatting(Workflow):
        @step
        async def turn(self, event: StartEvent) -> StopEvent:
            return StopEvent(await draft())

    context = Context(workflow := Chatting())
    await workflow.run(ctx=context)
    assert await workflow.run(ctx=Context.from_dict(workflow, context.to_dict())) == "Answer 1."


async def test_a_state_that_is_not_in_memory_needs_a_scope(draft, cache, monkeypatch):
    class Remote:
        async def get_state(self):
            return await asyncio.sleep(0.01, {"tenant_id": "acme"})

    class Durable(Workflow):
        @step
        async def work(self, ctx: Context, event: StartEvent) -> StopEvent:
            return StopEvent(await draft())

    monkeypatch.setattr(Context, "store", Remote())
    assert [await Durable().run() for _ in range(2)] == ["Answer 1.", "Answer 2."]
    with cache.scope(tenant="acme"):
        assert [await Durable().run() for _ in range(2)] == ["Answer 3."] * 2


async def test_a_vote_within_a_run_gets_a_sample_each(server, cache):
    llm = attach(make_llm(server.url, temperature=0.7), cache)

    async def vote():
        return set(map(str, await asyncio.gather(*(llm.acomplete(QUESTION) for _ in range(5)))))

    assert len(await Doing().run(work=vote)) == 5


async def test_runs_at_one_time_are_no_second_tries(draft):
    assert set(await asyncio.gather(*(Doing().run(work=draft) for _ in range(4)))) == {"Answer 1."}


@pytest.mark.parametrize("was_cached", [False, True])
async def test_a_run_that_fails_takes_the_answers_that_it_made_or_used(draft, was_cached):
    async def fail():
        raise SyntaxError(await draft())

    if was_cached:
        await draft()
    with pytest.raises(Exception, match="Answer 1"):
        await Doing().run(work=fail)
    assert await draft() == "Answer 2."


async def test_a_run_that_is_cancelled_keeps_them(draft):
    drafted = asyncio.Event()

    async def linger():
        await draft()
        drafted.set()
        await asyncio.Event().wait()

    handler = Doing().run(work=linger)
    await drafted.wait()
    await handler.cancel_run()
    await asyncio.gather(handler, return_exceptions=True)
    assert await draft() == "Answer 1."


async def test_an_engines_synthesis_is_cached_by_the_nodes_that_it_is_given(engine, index, cache):
    def answer(question, count=2):
        async def work():
            nodes = await engine.aretrieve(QueryBundle(question))
            return await engine.asynthesize(QueryBundle(question), nodes[:count])

        return Doing().run(work=work)

    await answer(QUESTION)
    hit = await answer(REWORDING)
    assert (str(hit), mark(hit)["layer"], len(hit.source_nodes)) == ("Answer 1.", "semantic", 2)
    assert [str(await answer(QUESTION, count)) for count in (1, 2, 1)] == [
        f"Answer {number}." for number in (2, 1, 2)
    ]
    index.update_ref_doc(document("password", "Reset a password by post."))
    assert str(await answer(QUESTION)) == "Answer 3."


async def test_an_answer_that_a_parser_refuses_goes_though_no_span_holds_both(llm, server, cache):
    class Legs(BaseModel):
        count: int

    server.script('{"count": "many"}', '{"count": 4}')
    program = LLMTextCompletionProgram.from_defaults(
        output_cls=Legs, prompt_template_str="How many legs has a {animal}?", llm=attach(llm, cache)
    )
    with pytest.raises(ValueError):
        await program.acall(animal="cat")
    assert [(await program.acall(animal="cat")).count for _ in range(2)] == [4, 4]


def test_so_does_a_ranking_that_could_not_be_read(index, llm, server, cache):
    server.script("Both are relevant.", "Doc: 1, Relevance: 9")
    engine = make_engine(index, attach(llm, cache), node_postprocessors=[LLMRerank(llm=llm)])
    assert [str(engine.query(QUESTION)) for _ in range(3)] == ["Empty Response", *["Answer 3."] * 2]
