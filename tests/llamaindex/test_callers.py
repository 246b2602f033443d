"""Callers with other filters, roles or names."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial

import pytest
from llama_index.core import PromptHelper, PromptTemplate, SelectorPromptTemplate
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.chat_engine import ContextChatEngine
from llama_index.core.instrumentation.dispatcher import instrument_tags
from llama_index.core.prompts import RichPromptTemplate
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.response_synthesizers import CompactAndRefine, SimpleSummarize
from llama_index.core.retrievers import VectorIndexRetriever
from llama_index.core.schema import QueryBundle
from llama_index.core.types import BaseOutputParser
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters
from llama_index.core.workflow import Context, StartEvent, StopEvent, Workflow, step

from semcache_integrations.llamaindex import attach
from tests.llamaindex.corpus import (
    QUESTION,
    REWORDING,
    TEXTS,
    decision,
    document,
    make_engine,
    make_index,
    make_llm,
    mark,
)
from tests.llamaindex.test_evidence import Permissions, hidden

role = ContextVar("role", default="guest")
TEMPLATE = "{context_str}\n{query_str}"


def redacted(text):
    return text if role.get() == "admin" else text.replace("twelve", "[hidden]")


def mask(**variables):
    return redacted(variables.get("context_str", ""))


class Masking(PromptTemplate):
    def format(self, llm=None, **variables):
        return redacted(super().format(llm, **variables))


PROMPTS = {
    "function": lambda: PromptTemplate(TEMPLATE, function_mappings={"context_str": mask}),
    "another variable": lambda: PromptTemplate(
        "{ctx}\n{query_str}", function_mappings={"ctx": mask}
    ),
    "rich": lambda: RichPromptTemplate(
        "{{ context_str }}\n{{ query_str }}", function_mappings={"context_str": mask}
    ),
}


def in_turn(ask):
    """Say for two roles in turn whether the answer shows the hidden word."""
    shown = []
    for name, question in [(n, q) for q in (QUESTION, REWORDING) for n in ("admin", "guest")]:
        token = role.set(name)
        shown.append("twelve" in str(ask(question)))
        role.reset(token)
    return shown


@pytest.fixture
def echo(server):
    server.respond = lambda body: "It says: " + " ".join(m["content"] for m in body["messages"])


@pytest.mark.parametrize("version", [None, "1"])
@pytest.mark.parametrize("prompt", PROMPTS)
def test_a_prompt_that_redacts_by_role_gives_each_its_own_answer(
    index, llm, server, cache, echo, prompt, version
):
    engine = make_engine(index, llm, text_qa_template=PROMPTS[prompt]())
    assert in_turn(attach(engine, cache, corpus_version=version).query) == [True, False] * 2
    assert server.calls == 2


@pytest.mark.parametrize("where", ["summary", "chat", "llm"])
def test_so_does_one_in_any_other_place(index, llm, server, cache, echo, where):
    prompt = PROMPTS["function"]()

    def ask(question):
        if where == "llm":
            return make_engine(index, attach(llm, cache), text_qa_template=prompt).query(question)
        if where == "summary":
            engine = make_engine(
                index, llm, response_mode="tree_summarize", summary_template=prompt
            )
            return attach(engine, cache).query(question)
        retriever = VectorIndexRetriever(index)
        engine = ContextChatEngine.from_defaults(retriever, llm=llm, context_template=prompt)
        return attach(engine, cache).chat(question)

    assert in_turn(ask) == [True, False] * 2
    assert server.calls == 2


class MaskingMessages(PromptTemplate):
    def format_messages(self, llm=None, **variables):
        return super().format_messages(
            llm, **variables | {"context_str": redacted(str(variables["context_str"]))}
        )


class MaskingSynthesizer(SimpleSummarize):
    def get_response(self, query_str, text_chunks, **options):
        return super().get_response(query_str, list(map(redacted, text_chunks)), **options)


class MaskingParser(BaseOutputParser):
    def parse(self, output):
        return redacted(output)


class MaskingHelper(PromptHelper):
    def truncate(self, prompt, text_chunks, **options):
        return list(map(redacted, text_chunks))


def patched(llm):
    synthesizer = SimpleSummarize(llm=llm)
    answer = synthesizer.get_response
    synthesizer.get_response = lambda **arguments: redacted(answer(**arguments))
    return synthesizer


def parsing(llm):
    llm.output_parser = MaskingParser()


def selecting():
    for_admins = lambda _: role.get() == "admin", PromptTemplate(TEMPLATE)
    return SelectorPromptTemplate(PromptTemplate("Question: {query_str}"), [for_admins])


@pytest.mark.parametrize("version", [None, "1"])
@pytest.mark.parametrize(
    "make",
    [
        MaskingSynthesizer,
        patched,
        parsing,
        lambda llm: SimpleSummarize(llm, prompt_helper=MaskingHelper()),
        lambda llm: SimpleSummarize(llm, text_qa_template=MaskingMessages(TEMPLATE)),
        lambda llm: SimpleSummarize(llm, text_qa_template=selecting()),
        lambda llm: CompactAndRefine(llm, text_qa_template=Masking(TEMPLATE)),
        lambda llm: CompactAndRefine(llm, text_qa_template=Masking(TEMPLATE), streaming=True),
    ],
)
def test_so_does_any_code_of_the_apps_around_the_llm(
    index, llm, server, cache, echo, make, version
):
    engine = make_engine(index, llm, response_synthesizer=make(llm))
    assert in_turn(attach(engine, cache, corpus_version=version).query) == [True, False] * 2
    calls = server.calls
    assert (in_turn(engine.query), server.calls) == ([True, False] * 2, calls)
    assert not decision(llm.complete(QUESTION))


def test_so_does_an_llms_own_formatter(index, server, cache):
    llm = make_llm(server.url, model="gpt-3.5-turbo-instruct")
    llm.completion_to_prompt = partial(redacted)
    server.respond = lambda body: f"It says: {body['prompt']}"
    assert in_turn(attach(make_engine(index, llm), cache).query) == [True, False] * 2


def test_so_does_an_engines_own_synthesize(index, llm, cache, echo):
    class Redacting(RetrieverQueryEngine):
        def synthesize(self, query_bundle, nodes):
            response = super().synthesize(query_bundle, nodes)
            response.response = redacted(response.response)
            return response

    engine = attach(Redacting.from_args(index.as_retriever(), llm), cache)
    nodes = engine.retrieve(QueryBundle(QUESTION))
    assert in_turn(lambda text: engine.synthesize(QueryBundle(text), nodes)) == [True, False] * 2


def test_a_subclass_that_only_sets_options_is_cached_whole(index, llm, cache):
    class Template(PromptTemplate):
        def __init__(self):
            super().__init__(TEMPLATE)

    class Synthesizer(CompactAndRefine):
        def __init__(self):
            super().__init__(llm, text_qa_template=Template())

    engine = attach(make_engine(index, llm, response_synthesizer=Synthesizer()), cache)
    engine.query(QUESTION)
    assert mark(engine.query(REWORDING))


def test_a_stream_that_is_read_under_another_role_reaches_no_guest(index, llm, cache, echo):
    prompt = PROMPTS["function"]()
    engine = attach(make_engine(index, llm, text_qa_template=prompt, streaming=True), cache)
    response = engine.query(QUESTION)
    token = role.set("admin")
    str(response)
    role.reset(token)
    assert "twelve" not in str(engine.query(QUESTION))


async def test_roles_behind_a_postprocessor_keep_their_entries_side_by_side(index, llm, cache, ask):
    engine = attach(make_engine(index, llm, node_postprocessors=[Permissions()]), cache)

    async def answers(question):
        found = []
        for documents in ((), ("login",), ("password",), ("shipping",)):
            token = hidden.set(documents)
            found.append((await ask(engine, question))[0])
            hidden.reset(token)
        return found

    expected = ["Answer 1.", "Answer 2.", "Answer 3.", "Answer 1."]
    assert [await answers(each) for each in (QUESTION, QUESTION, REWORDING)] == [expected] * 3
    assert (cache.stats().requests, cache.stats().entries) == (12, 3)


def test_a_refresh_replaces_only_the_callers_own_entry(index, llm, cache):
    engine = attach(make_engine(index, llm, node_postprocessors=[Permissions()]), cache)
    engine.query(QUESTION)
    token = hidden.set(("login",))
    engine.query(QUESTION)
    with cache.refresh():
        engine.query(REWORDING)
    assert str(engine.query(QUESTION)) == "Answer 3."
    hidden.reset(token)
    assert str(engine.query(QUESTION)) == "Answer 1."


def test_filters_share_an_answer_only_when_they_find_the_same(llm, cache):
    teams = {"password": "all", "login": "it", "refund": "sales", "shipping": "sales"}
    index = make_index([document(name, team=team) for name, team in teams.items()])

    def answer(tenant, *teams):
        filters = MetadataFilters(
            filters=[MetadataFilter(key="team", value=[*teams], operator="in")]
        )
        with cache.scope(tenant=tenant):
            return str(attach(make_engine(index, llm, filters=filters), cache).query(QUESTION))

    for _ in range(2):
        assert answer("a", "all", "it") == answer("a", "all", "it", "sales") == "Answer 1."
        assert (answer("a", "all"), answer("b", "all", "it")) == ("Answer 2.", "Answer 3.")


@pytest.mark.parametrize("by", ["value", "function"])
def test_an_ignored_variable_is_shared_unless_the_answer_shows_it(
    index, llm, server, make_cache, by
):
    cache = make_cache(ignore=["user_name"])

    def answer(name):
        given = {"function_mappings": {"user_name": lambda **_: name}}
        given = given if by == "function" else {"user_name": name}
        prompt = PromptTemplate("You are helping {user_name}.\n" + TEMPLATE, **given)
        return str(attach(make_engine(index, llm, text_qa_template=prompt), cache).query(QUESTION))

    server.script("Ann, open the settings.", "Open the settings.")
    assert list(map(answer, ["Ann", "Bob", "Cleo"]))[1:] == ["Open the settings."] * 2


def test_a_miss_names_the_part_that_differs(index, llm, cache):
    def miss(top_k=2, plan="free"):
        prompt = PromptTemplate("Plan: {plan}\n" + TEMPLATE, plan=plan)
        engine = make_engine(index, llm, top_k, text_qa_template=prompt)
        return decision(attach(engine, cache).query(QUESTION))

    attach(llm, cache).complete(QUESTION)
    assert miss()["reason"] == "no_candidate"
    assert "variable:plan" in miss(plan="gold")["detail"]
    assert "similarity_top_k" in miss(top_k=3)["detail"]


@pytest.mark.parametrize("streaming", [False, True])
async def test_a_seeded_answer_rests_on_the_seeders_evidence(
    index, llm, server, cache, ask, streaming
):
    engine = make_engine(index, llm, node_postprocessors=[Permissions()], streaming=streaming)
    with cache.seed("Use the link."):
        assert (await ask(attach(engine, cache), QUESTION))[0] == "Use the link."
    text, hit = await ask(engine, REWORDING)
    assert (text, hit.source_nodes[0].text, server.calls) == ("Use the link.", TEXTS["password"], 0)
    token = hidden.set(("password",))
    assert not mark((await ask(engine, QUESTION))[1])
    hidden.reset(token)
    index.update_ref_doc(document("password", "Reset a password by post."))
    assert (await ask(engine, QUESTION))[0] == "Answer 2."


@pytest.mark.parametrize("text", ["Write to ann.lee@acme.com.", "Sorry, I can't help with that."])
def test_a_seeded_answer_may_give_an_address_or_decline(engine, cache, text):
    with cache.seed(text):
        engine.query(QUESTION)
    assert str(engine.query(REWORDING)) == text


def test_a_tenant_in_the_tracing_tags_keeps_callers_apart_and_can_be_erased(engine, cache):
    def answer(tenant):
        with instrument_tags({"tenantId": tenant, "session": object()}):
            return str(engine.query(QUESTION))

    assert list(map(answer, "abab")) == ["Answer 1.", "Answer 2."] * 2
    assert cache.invalidate(scope={"tenant": "a"}) == 1


class Start(StartEvent):
    org_id: str


class Flow(Workflow):
    def __init__(self, work, **attributes):
        super().__init__()
        vars(self).update(attributes, work=work)

    @step
    async def answer(self, ctx: Context, event: StartEvent) -> StopEvent:
        if account := event.get("account"):
            await ctx.store.set("tenant_id", account)
        return StopEvent(self.work())


class TypedFlow(Workflow):
    @step
    def answer(self, event: Start) -> StopEvent:
        return StopEvent(event.work())


RUNS = {
    "argument": lambda work, name: Flow(work).run(tenant_id=name),
    "metadata": lambda work, name: Flow(work).run(metadata={"tenantId": name}),
    "record": lambda work, name: Flow(work).run(user={"id": 1, "tenant": name}),
    "typed": lambda work, name: TypedFlow().run(org_id=name, work=work),
    "store": lambda work, name: Flow(work).run(account=name),
    "attribute": lambda work, name: Flow(work, _tenant=name).run(),
}


@pytest.mark.parametrize("place", RUNS)
async def test_a_workflows_tenant_keeps_callers_apart_and_can_be_erased(engine, cache, place):
    answers = [await RUNS[place](lambda: str(engine.query(QUESTION)), name) for name in "abab"]
    assert answers == ["Answer 1.", "Answer 2."] * 2
    assert cache.invalidate(scope={"tenant": "a"}) == 1


@pytest.mark.parametrize("in_state", [False, True])
async def test_so_does_an_agents(llm, cache, in_state):
    async def answer(name):
        given = {"workspace_id": name}
        agent = FunctionAgent(llm=attach(llm, cache), initial_state=given if in_state else {})
        return str(await agent.run(QUESTION, **{} if in_state else given))

    assert [await answer(name) for name in "abab"] == ["Answer 1.", "Answer 2."] * 2
    assert cache.invalidate(scope={"tenant": "a"}) == 1


async def test_a_stream_that_outlives_its_tenants_run_is_not_shared(index, llm, cache):
    engine = make_engine(index, attach(llm, cache), streaming=True)
    flow = Flow(lambda: engine.query(QUESTION))
    assert [str(await flow.run(tenant=name)) for name in "ab"] == ["Answer 1.", "Answer 2."]


def test_a_retrievers_own_tenant_keeps_callers_apart(index, llm, cache):
    class Own(VectorIndexRetriever):
        def __init__(self, tenant):
            super().__init__(index)
            self._tenant_id = tenant

    engines = [attach(RetrieverQueryEngine.from_args(Own(name), llm), cache) for name in "abab"]
    assert [str(each.query(QUESTION)) for each in engines] == ["Answer 1.", "Answer 2."] * 2


@pytest.mark.parametrize("name", ["tenant_id", "user_id"])
async def test_a_stream_keeps_the_caller_of_its_query(index, llm, cache, name):
    engine = make_engine(index, attach(llm, cache), streaming=True)
    read = []
    with cache.scope(org="acme"):
        for caller, is_async in (("a", False), ("b", True), ("a", True), ("b", False)):
            with instrument_tags({name: caller}):
                response = await engine.aquery(QUESTION) if is_async else engine.query(QUESTION)
            read.append(str(await response.get_response() if is_async else response))
    assert read == ["Answer 1.", "Answer 2."] * 2


@pytest.mark.parametrize(("mode", "later"), [("skip", "Answer 1."), ("refresh", "Answer 2.")])
def test_and_its_mode(index, llm, cache, mode, later):
    engine = make_engine(index, attach(llm, cache), streaming=True)
    assert str(engine.query(QUESTION)) == "Answer 1."
    with getattr(cache, mode)():
        response = engine.query(QUESTION)
    assert [str(response), str(engine.query(QUESTION))] == ["Answer 2.", later]


async def test_a_tenant_that_a_thread_pool_loses_in_the_first_run_is_not_shared(llm, cache):
    attach(llm, cache)
    with ThreadPoolExecutor(1) as pool:
        await Flow(lambda: pool.submit(llm.complete, QUESTION).result()).run(tenant_id="a")
    assert cache.stats().entries == 0
