"""Nothing is shared between calls that differ in more than the question's wording."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda, RunnableParallel

from semcache_integrations.langchain import cached
from tests.langchain.models import OTHER, QUESTION, REWORDED, Chat, Text, reasons, text


def tenant(name):
    return {"metadata": {"tenant_id": name}}


def test_undeclared_fields_keep_models_apart(model):
    kind = type(model)
    first = text(model.invoke(QUESTION))
    assert text(kind().invoke(QUESTION)) == first
    assert text(kind(persona="pirate").invoke(QUESTION)) != first


def test_a_copied_or_changed_model_is_another_model(model):
    replies = [model.invoke(QUESTION), model.model_copy(update={"persona": "a"}).invoke(QUESTION)]
    model.persona = "b"
    replies.append(model.invoke(QUESTION))
    model.persona = "plain"
    assert len(set(map(text, replies))) == 3
    assert text(model.invoke(QUESTION)) == text(replies[0])


def test_arguments_keep_calls_apart(model):
    variants = [{}, {"stop": ["x"]}, {"top_k": 1}, {"top_k": "1"}, {"suffix": "a---b"}]
    replies = [text(model.invoke(QUESTION, **kwargs)) for kwargs in variants]
    assert len(set(replies)) == len(variants)
    assert [text(model.bind(**kwargs).invoke(QUESTION)) for kwargs in variants] == replies


def test_an_argument_that_cannot_be_read_equals_only_itself(model):
    one, other = object(), object()
    first, second, third = (text(model.invoke(QUESTION, hook=each)) for each in (one, other, one))
    assert first == third != second


def image(data):
    picture = {"type": "image", "base64": data, "mime_type": "image/png"}
    return HumanMessage([{"type": "text", "text": QUESTION}, picture])


def tool_turn(result, call_id="a", city="Oslo"):
    call = {"name": "population", "args": {"city": city}, "id": call_id}
    asked = AIMessage("", tool_calls=[call], id=call_id, response_metadata={"id": call_id})
    return [asked, ToolMessage(result, tool_call_id=call_id)]


def test_all_around_the_question_matches_exactly():
    prompts = [
        [QUESTION],
        [SystemMessage("Be brief."), QUESTION],
        [SystemMessage("Be brief!"), QUESTION],
        [HumanMessage("Be brief."), QUESTION],
        [QUESTION, SystemMessage("Be brief.")],
        [QUESTION, AIMessage("First,")],
        [SystemMessage(QUESTION)],
        ["I use Windows.", AIMessage("Noted."), QUESTION],
        ["I use Linux.", AIMessage("Noted."), QUESTION],
        [HumanMessage(QUESTION, name="ann")],
        [image("AAAA")],
        [image("BBBB")],
        [HumanMessage(image("AAAA").content[1:])],
        [HumanMessage(image("BBBB").content[1:])],
        [QUESTION, *tool_turn("7")],
        [QUESTION, *tool_turn("8")],
        [QUESTION, *tool_turn("8", city="Bern")],
    ]
    model = Chat()
    replies = [model.invoke(prompt).text for prompt in prompts]
    assert len(set(replies)) == len(prompts)
    assert [model.invoke(prompt).text for prompt in prompts] == replies


def test_ids_and_metadata_in_the_history_do_not_matter():
    model = Chat()
    first = model.invoke([OTHER, *tool_turn("7", "a"), AIMessage("Seven.", id="x"), QUESTION])
    streamed = AIMessage([{"type": "text", "text": "Seven.", "id": "msg_2", "index": 0}])
    assert model.invoke([OTHER, *tool_turn("7", "b"), streamed, REWORDED]).text == first.text


def test_a_rewording_shares_a_step_whose_calls_and_results_are_the_same():
    model = Chat()
    first = model.invoke([QUESTION, *tool_turn("7", "a")]).text
    assert model.invoke([QUESTION, *tool_turn("7", "b")]).text == first
    assert model.invoke([REWORDED, *tool_turn("7", "a")]).text == first
    assert model.invoke([OTHER, *tool_turn("7", "a")]).text != first


def _chain(model):
    return RunnableLambda(lambda question: question) | model | StrOutputParser()


def _fails(_):
    raise ConnectionError


WAYS = {
    "invoke": lambda m, cs: [m.invoke(QUESTION, c) for c in cs],
    "batch": lambda m, cs: m.batch([QUESTION] * len(cs), cs),
    "abatch": lambda m, cs: asyncio.run(m.abatch([QUESTION] * len(cs), cs)),
    "ainvoke": lambda m, cs: [asyncio.run(m.ainvoke(QUESTION, c)) for c in cs],
    "threads": lambda m, cs: list(ThreadPoolExecutor(4).map(m.invoke, [QUESTION] * len(cs), cs)),
    "chain": lambda m, cs: _chain(m).batch([QUESTION] * len(cs), cs),
    "async chain": lambda m, cs: asyncio.run(_chain(m).abatch([QUESTION] * len(cs), cs)),
    "with_config": lambda m, cs: [m.with_config(c).invoke(QUESTION) for c in cs],
    "nested": lambda m, cs: [
        RunnableLambda(lambda q: m.invoke(q, {"metadata": {"step": 1}})).invoke(QUESTION, c)
        for c in cs
    ],
    "nested in another tenant": lambda m, cs: [
        RunnableLambda(lambda q, c=c: m.invoke(q, c)).invoke(QUESTION, tenant("outer")) for c in cs
    ],
    "fan-out": lambda m, cs: list(
        RunnableParallel({str(i): m.with_config(c) for i, c in enumerate(cs)})
        .invoke(QUESTION)
        .values()
    ),
    "fallback": lambda m, cs: [
        RunnableLambda(_fails).with_fallbacks([m]).invoke(QUESTION, c) for c in cs
    ],
    "retry": lambda m, cs: m.with_retry().batch([QUESTION] * len(cs), cs),
}


@pytest.mark.parametrize("way", WAYS)
def test_each_tenant_and_user_gets_their_own_answer(model, way):
    configs = [tenant("a"), tenant("b"), {"metadata": {"tenant_id": "a", "user_id": 1}}]
    if way != "nested in another tenant":
        configs += [{"configurable": {"tenant_id": name}} for name in "cd"]
    first = list(map(text, WAYS[way](model, configs)))
    assert len(set(first)) == len(configs)
    assert [text(model.invoke(QUESTION, config)) for config in configs] == first
    assert list(map(text, WAYS[way](model, configs[::-1]))) == first[::-1]


def test_generate_gives_each_prompt_its_own_entry():
    model, prompts = Chat(), [[HumanMessage(QUESTION)], [HumanMessage(OTHER)]]
    made = model.generate(prompts, metadata={"tenant_id": "a"}).generations
    assert [model.invoke(p, tenant("a")).text for p in prompts] == [g[0].text for g in made]
    assert model.invoke(QUESTION).text != made[0][0].text


def test_metadata_and_scope_name_the_same_tenant(cache, model):
    first = text(model.invoke(QUESTION, tenant("a")))
    with cache.scope(tenant="a"):
        assert text(model.invoke(QUESTION)) == first
    with cache.scope(tenant="b"):
        assert text(model.invoke(QUESTION, tenant("a"))) != first
    assert cache.invalidate(scope={"tenant": "a"}) == 2


def test_a_tenant_that_is_not_an_id_bypasses(model, events):
    model.invoke(QUESTION, tenant({"name": "a"}))
    assert reasons(events, "bypass") == ["unknown_call"]


def test_a_random_mix_of_calls_never_crosses_a_boundary(cache):
    chance, owners = random.Random(0), {}
    models = [kind(persona=persona) for kind in (Chat, Text) for persona in "ab"]
    template = ChatPromptTemplate([("system", "You support {product}."), ("human", "{question}")])

    def ask(case):
        number, product, name, streamed = case
        chain = template | cached(models[number], cache) | StrOutputParser()
        inputs = {"product": product, "question": QUESTION}
        reply = (chain.stream if streamed else chain.invoke)(inputs, tenant(name))
        return "".join(reply)

    choices = (range(4), ["Mail", "Drive"], "abc", [True, False])
    cases = [tuple(map(chance.choice, choices)) for _ in range(150)]
    with ThreadPoolExecutor(8) as pool:
        for case, reply in zip(cases, pool.map(ask, cases), strict=True):
            assert owners.setdefault(reply, case[:3]) == case[:3]
    assert len(owners) == len({case[:3] for case in cases})
