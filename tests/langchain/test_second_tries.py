"""An app that asks again gets another answer, and one that fails leaves none behind."""

import asyncio
from functools import partial
from typing import TypedDict
from uuid import uuid4

import pytest
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import PromptTemplate
from langchain_core.runnables import RunnableLambda, RunnableParallel
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt

from semcache_integrations.adapters.recent import Recent
from semcache_integrations.langchain import watcher
from tests.langchain.models import OTHER, QUESTION, REWORDED, Chat, text


class State(TypedDict):
    question: str
    draft: str


def drafting(model):
    def generate(state):
        return {"draft": text(model.invoke(state["question"]))}

    return StateGraph(State).add_node(generate).add_edge(START, "generate")


def graded(model):
    def grade(state):
        return END if "good" in state["draft"] else "generate"

    return drafting(model).add_conditional_edges("generate", grade).compile()


def followed_by(model, step, **options):
    return drafting(model).add_node("step", step).add_edge("generate", "step").compile(**options)


def around(step, **options):
    return StateGraph(State).add_node("inner", step).add_edge(START, "inner").compile(**options)


@pytest.fixture
def thread():
    return {"configurable": {"thread_id": uuid4()}}


def until_paused(graph, given, config):
    for update in graph.stream(given, config):
        if "__interrupt__" in update:
            return


RESUMABLE = {
    "graph": lambda g: g.compile(InMemorySaver()).invoke,
    "subgraph": lambda g: around(g.compile(), checkpointer=InMemorySaver()).invoke,
    "in a chain": lambda g: (RunnableLambda(lambda x: x) | g.compile(InMemorySaver())).invoke,
    "stream left at the interrupt": lambda g: partial(until_paused, g.compile(InMemorySaver())),
}


@pytest.mark.parametrize("stored_before", [False, True])
async def test_a_rejected_draft_is_replaced_for_later_users_too(model, stored_before):
    model.probe.script = ["A bad draft.", "A good draft."]
    if stored_before:
        model.invoke(REWORDED)
    assert graded(model).invoke({"question": QUESTION})["draft"] == "A good draft."
    assert (await graded(model).ainvoke({"question": REWORDED}))["draft"] == "A good draft."
    assert model.calls == 2


def test_a_loop_that_never_ends_leaves_no_draft(cache, model):
    with pytest.raises(GraphRecursionError):
        graded(model).invoke({"question": QUESTION}, {"recursion_limit": 3})
    assert (model.calls, cache.stats().entries) == (3, 0)


@pytest.mark.parametrize("error", [KeyError, ConnectionError, TimeoutError])
@pytest.mark.parametrize("stored_before", [False, True])
async def test_a_run_that_fails_drops_what_it_made_or_used(cache, model, error, stored_before):
    def execute(_):
        raise error

    model.invoke(OTHER)
    graph = followed_by(model, execute)
    for run in (partial(asyncio.to_thread, graph.invoke), graph.ainvoke):
        if stored_before:
            model.invoke(REWORDED)
        with pytest.raises(error):
            await run({"question": QUESTION})
        assert cache.stats().entries == 1


def test_a_failure_that_is_handled_drops_only_its_own_answers(cache, model):
    def reject(_):
        raise KeyError

    doomed = (RunnableLambda(lambda _: OTHER) | model | reject).with_fallbacks(
        [RunnableLambda(str)]
    )
    first = RunnableParallel(kept=model, doomed=doomed).invoke(QUESTION)["kept"]
    assert cache.stats().entries == 1 and text(model.invoke(QUESTION)) == text(first)


@pytest.mark.parametrize("way", RESUMABLE)
@pytest.mark.parametrize("fails_later", [False, True])
def test_an_interrupt_keeps_the_answer_unless_the_resumed_run_fails(
    cache, model, thread, fails_later, way
):
    graph = drafting(model).add_node("run", lambda _: {"draft": str(1 / interrupt("Run it?"))})
    run = RESUMABLE[way](graph.add_edge("generate", "run"))
    run({"question": QUESTION}, thread)
    assert cache.stats().entries == 1
    if fails_later:
        with pytest.raises(TypeError):
            run(Command(resume="yes"), thread)
    else:
        run(Command(resume=2), thread)
    assert cache.stats().entries == (not fails_later)


async def test_a_cancellation_or_a_closed_stream_keeps_the_answer(cache, model):
    reached = asyncio.Event()

    async def wait(_):
        reached.set()
        await asyncio.sleep(60)

    task = asyncio.create_task(followed_by(model, wait).ainvoke({"question": QUESTION}))
    await reached.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    stream = followed_by(model, lambda _: {}).stream({"question": OTHER})
    next(stream)
    stream.close()
    assert cache.stats().entries == 2


def _chain(model):
    return PromptTemplate.from_template("{question}") | model | StrOutputParser()


def _function(model):
    return RunnableLambda(lambda q: model.invoke(q))


BATCHES = {
    "batch": lambda m, qs: m.batch(qs),
    "abatch": lambda m, qs: asyncio.run(m.abatch(qs)),
    "two at a time": lambda m, qs: m.batch(qs, {"max_concurrency": 2}),
    "as completed": lambda m, qs: [reply for _, reply in m.batch_as_completed(qs)],
    "chain": lambda m, qs: _chain(m).batch(qs),
    "async chain": lambda m, qs: asyncio.run(_chain(m).abatch(qs)),
    "function": lambda m, qs: _function(m).batch(qs),
    "function in a chain": lambda m, qs: asyncio.run((_function(m) | text).abatch(qs)),
    "graph": lambda m, qs: [
        state["draft"] for state in drafting(m).compile().batch([{"question": q} for q in qs])
    ],
}


@pytest.mark.parametrize("way", BATCHES)
def test_a_batch_that_samples_gets_as_many_answers_as_it_asks_for(model, way):
    for _ in range(2):
        replies = BATCHES[way](model.bind(temperature=0.7), [QUESTION] * 5)
        assert len(set(map(text, replies))) == 5
    assert model.calls == 9


@pytest.mark.parametrize("options", [{}, {"temperature": 0}])
def test_any_other_batch_asks_once(options):
    model = Chat()
    assert len(set(map(text, model.bind(**options).batch([QUESTION] * 5)))) == model.calls == 1


def test_separate_calls_that_sample_still_hit(model):
    warm = model.bind(temperature=0.7)
    assert text(warm.invoke(QUESTION)) == text(warm.batch([QUESTION, OTHER])[0])
    assert text(warm.invoke(QUESTION)) == _chain(warm).invoke(QUESTION)


@pytest.mark.parametrize("way", RESUMABLE)
def test_a_draft_that_a_person_rejects_at_an_interrupt_is_made_anew(model, thread, way):
    model.probe.script = ["A bad draft.", "A good draft."]
    graph = drafting(model).add_node("review", lambda _: Command(goto=interrupt("Good?")))
    run = RESUMABLE[way](graph.add_edge("generate", "review"))
    run({"question": QUESTION}, thread)
    run(Command(resume="generate"), thread)
    assert (model.calls, text(model.invoke(QUESTION))) == (2, "A good draft.")


def test_so_is_one_that_is_rejected_in_another_process(model, thread, monkeypatch):
    model.probe.script = ["A bad draft.", "A good draft."]
    graph = drafting(model).add_node("review", lambda _: Command(goto=interrupt("Good?")))
    graph = graph.add_edge("generate", "review").compile(InMemorySaver())
    graph.invoke({"question": QUESTION}, thread)
    monkeypatch.setattr(watcher, "_threads", Recent(8))
    assert graph.invoke(Command(resume="generate"), thread)["draft"] == "A good draft."
    assert text(model.invoke(QUESTION)) == "A good draft."


def test_so_is_one_that_another_worker_drafted_in_between(model, thread, monkeypatch):
    model.probe.script = ["A bad draft.", "A good draft."]
    graph = StateGraph(State).add_sequence(
        [
            ("ask", lambda _: {"question": interrupt("Which question?")}),
            ("generate", lambda state: {"draft": text(model.invoke(state["question"]))}),
            ("review", lambda _: Command(goto=interrupt("Good?"))),
        ]
    )
    graph = graph.add_edge(START, "ask").compile(InMemorySaver())
    graph.invoke({"question": ""}, thread)
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(watcher, "_threads", Recent(8))
        graph.invoke(Command(resume=QUESTION), thread)
    assert graph.invoke(Command(resume="generate"), thread)["draft"] == "A good draft."


def test_so_is_one_whose_thread_id_another_graph_has_used(model, thread):
    graph = drafting(model).add_node("review", lambda _: Command(goto=interrupt("Good?")))
    graph = graph.add_edge("generate", "review").compile(InMemorySaver())
    rejected = graph.invoke({"question": QUESTION}, thread)["draft"]
    drafting(model).compile(InMemorySaver()).invoke({"question": OTHER}, thread)
    assert graph.invoke(Command(resume="generate"), thread)["draft"] != rejected


def test_an_answer_on_which_a_tool_reports_an_error_is_not_served_again(model):
    @tool
    def execute(query: str) -> str:
        """Run SQL."""
        return "Error: no such table" if "staf;" in query else "8"

    model.probe.script = ["SELECT COUNT(*) FROM staf;", "SELECT COUNT(*) FROM staff;"]
    chain = model | StrOutputParser() | execute
    assert [chain.invoke(QUESTION) for _ in range(3)] == ["Error: no such table", "8", "8"]
    assert model.calls == 2


def test_a_node_that_resumes_gets_the_draft_that_was_approved(model, thread):
    def generate(state):
        draft = text(model.invoke(state["question"]))
        return Command(update={"draft": draft}, goto=interrupt(draft))

    graph = around(generate, checkpointer=InMemorySaver())
    rejected = graph.invoke({"question": QUESTION}, thread)["__interrupt__"][0].value
    shown = graph.invoke(Command(resume="inner"), thread)["__interrupt__"][0].value
    assert rejected != shown == graph.invoke(Command(resume=END), thread)["draft"]


def test_an_entrypoint_gets_another_draft_when_it_is_resumed(model, thread):
    @task
    def write(question):
        return text(model.invoke(question))

    @entrypoint(checkpointer=InMemorySaver())
    def flow(question):
        while not interrupt(write(question).result()):
            pass

    first = flow.invoke(QUESTION, thread)["__interrupt__"][0].value
    assert flow.invoke(Command(resume=False), thread)["__interrupt__"][0].value != first


def test_a_new_input_to_a_thread_is_no_second_try(model, thread):
    @entrypoint(checkpointer=InMemorySaver())
    def flow(question):
        return text(model.invoke(question))

    assert flow.invoke(QUESTION, thread) == flow.invoke(QUESTION, thread)


def test_a_draft_that_a_subgraph_hands_to_its_parent_can_be_turned_down(model):
    def generate(state):
        draft = text(model.invoke(state["question"]))
        goto = END if "good" in draft else "writer"
        return Command(graph=Command.PARENT, update={"draft": draft}, goto=goto)

    model.probe.script = ["A bad draft.", "A good draft."]
    graph = StateGraph(State).add_node("writer", around(generate)).add_edge(START, "writer")
    state = graph.compile().invoke({"question": QUESTION}, {"recursion_limit": 5})
    assert state["draft"] == "A good draft."
