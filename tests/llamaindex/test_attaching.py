import copy
import gc
import subprocess
import sys
import weakref
from types import SimpleNamespace

import pytest
from llama_index.core import SQLDatabase
from llama_index.core.callbacks import CallbackManager, CBEventType, EventPayload, LlamaDebugHandler
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.events.query import QueryEndEvent
from llama_index.core.query_engine import (
    CustomQueryEngine,
    NLSQLTableQueryEngine,
    RetrieverQueryEngine,
)
from llama_index.core.retrievers import VectorIndexRetriever
from llama_index.core.tools import FunctionTool
from sqlalchemy import create_engine, text

from semcache_integrations.errors import ConfigurationError
from semcache_integrations.llamaindex import SemanticCacheCallback, attach, detach
from tests.llamaindex.corpus import (
    QUESTION,
    REWORDING,
    Words,
    document,
    make_engine,
    make_index,
    mark,
    texts,
)


class Handbook(CustomQueryEngine):
    edition: str = "first"
    asked: int = 0

    def custom_query(self, query_str):
        self.asked += 1
        return f"See the {self.edition} edition."


class Signed(RetrieverQueryEngine):
    def _query(self, query_bundle):
        return super()._query(query_bundle)


def test_attaching_returns_the_engine_and_twice_is_harmless(index, llm, cache):
    engine = make_engine(index, llm, callback_manager=CallbackManager([LlamaDebugHandler(False)]))
    assert attach(attach(engine, cache), cache) is engine
    assert [str(engine.query(QUESTION)) for _ in range(2)] == ["Answer 1."] * 2
    assert cache.stats().requests == 2
    assert sum(isinstance(h, SemanticCacheCallback) for h in engine.callback_manager.handlers) == 1


def test_a_detached_engine_calls_the_llm(engine, cache):
    engine.query(QUESTION)
    assert type(detach(detach(engine))) is RetrieverQueryEngine
    assert str(engine.query(QUESTION)) == "Answer 2."
    assert str(attach(engine, cache).query(QUESTION)) == "Answer 1."


def test_engines_that_share_its_parts_stay_uncached(engine, cache):
    engine.query(QUESTION)
    for sibling in (engine.with_retriever(engine.retriever), copy.copy(engine)):
        assert not mark(sibling.query(QUESTION))
    assert cache.stats().requests == 1


def test_an_attached_engine_can_be_collected(index, llm, cache):
    engine = attach(make_engine(index, llm), cache)
    engine.query(QUESTION)
    reference = weakref.ref(engine)
    del engine
    gc.collect()
    assert reference() is None


def test_tracers_see_a_hit(index, llm, cache, monkeypatch):
    events = []
    tracer = LlamaDebugHandler(print_trace_on_end=False)
    manager = CallbackManager([tracer])
    retriever = VectorIndexRetriever(index, callback_manager=manager)
    engine = attach(RetrieverQueryEngine.from_args(retriever, llm, callback_manager=manager), cache)
    engine.query(QUESTION)
    tracer.flush_event_logs()
    monkeypatch.setattr(get_dispatcher(), "event_handlers", [SimpleNamespace(handle=events.append)])
    hit = engine.query(QUESTION)
    assert [event.response for event in events if isinstance(event, QueryEndEvent)] == [hit]
    [(_, end)] = tracer.get_event_pairs(CBEventType.QUERY)
    assert end.payload[EventPayload.RESPONSE] is hit
    assert len(tracer.get_event_pairs(CBEventType.RETRIEVE)) == 1
    assert not tracer.get_event_pairs(CBEventType.LLM)


def test_an_engine_that_cannot_be_checked_is_refused(index, llm, cache):
    for engine in (Handbook(), Signed.from_args(index.as_retriever(), llm)):
        with pytest.raises(ConfigurationError, match="corpus_version"):
            attach(engine, cache)


def test_wrong_arguments_say_what_to_pass(engine, index, llm, cache):
    for wrong in (index, SimpleChatEngine.from_defaults(llm=llm), None):
        with pytest.raises(ConfigurationError, match="as_query_engine"):
            attach(wrong, cache)
    with pytest.raises(ConfigurationError, match="SemanticCache"):
        attach(engine, "answers.db")
    with pytest.raises(ConfigurationError, match="corpus_version"):
        attach(engine, cache, corpus_version=object())
    with pytest.raises(ConfigurationError, match="source"):
        attach(engine, cache, sources=[index])


async def test_a_version_caches_a_custom_engine_until_it_changes(make_cache, ask):
    cache = make_cache(ignore=["asked"])
    engine = attach(Handbook(), cache, corpus_version=0)
    await ask(engine, QUESTION)
    assert mark((await ask(engine, REWORDING))[1])
    assert engine.asked == 1
    engine.edition = "second"
    assert (await ask(engine, QUESTION))[0] == "See the second edition."
    assert not mark(attach(engine, cache, corpus_version=1).query(QUESTION))
    assert cache.invalidate(scope={"corpus_version": 0}) == 2


def test_a_version_skips_retrieval_and_rests_on_tags_and_ttl(index, llm, make_cache, clock):
    cache = make_cache(ttl=60, clock=clock)
    engine = attach(index.as_query_engine(llm), cache, corpus_version="1")
    first = engine.query(QUESTION)
    engine.retriever._retrieve = lambda bundle: pytest.fail("retrieved")
    hit = engine.query(REWORDING)
    assert (mark(hit)["layer"], texts(hit)) == ("semantic", texts(first))
    assert [n.score for n in hit.source_nodes] == [n.score for n in first.source_nodes]
    del engine.retriever._retrieve
    assert cache.invalidate(sources=["password"]) == 1
    assert str(engine.query(QUESTION)) == "Answer 2."
    clock.advance(61)
    assert str(engine.query(QUESTION)) == "Answer 3."


def test_two_corpora_with_one_version_share_nothing(llm, cache):
    def answer(text, **options):
        index = make_index([document("password", text), document("login")])
        retriever = index.as_retriever(**options)
        engine = RetrieverQueryEngine.from_args(retriever, llm)
        return str(attach(engine, cache, corpus_version="1").query(QUESTION))

    assert answer("Use the app.") == answer("Use the app.") == "Answer 1."
    assert answer("Use the site.") == "Answer 2."
    assert answer("Use the site.", doc_ids=["login"]) == "Answer 3."


def test_a_sql_engine_is_cached_by_version_and_table(tmp_path, llm, server, cache):
    def shop(name):
        database = create_engine(f"sqlite:///{tmp_path / name}")
        with database.begin() as connection:
            connection.execute(text("create table if not exists plans as select 3 as seats"))
        return NLSQLTableQueryEngine(SQLDatabase(database), llm=llm, embed_model=Words())

    question = "How many seats does a plan have?"
    with pytest.raises(ConfigurationError, match="corpus_version"):
        attach(shop("a"), cache)
    server.script(*["select seats from plans", "Three."] * 2)
    first, hit, other = (
        attach(shop(name), cache, corpus_version="1", sources="plans").query(question)
        for name in "aab"
    )
    assert (mark(first), str(hit), mark(other), server.calls) == (None, "Three.", None, 4)
    assert hit.metadata["sql_query"] == "select seats from plans"
    assert cache.invalidate(sources=["plans"]) == 2


@pytest.mark.parametrize("attached", ["llm", "engine"])
async def test_sql_that_fails_is_asked_for_again(tmp_path, llm, server, cache, ask, attached):
    database = create_engine(f"sqlite:///{tmp_path / 'shop'}")
    with database.begin() as connection:
        connection.execute(text("create table plans as select 3 as seats"))
    engine = NLSQLTableQueryEngine(SQLDatabase(database), llm=llm, embed_model=Words())
    attach(llm, cache) if attached == "llm" else attach(engine, cache, corpus_version=1)
    server.script("select chairs from plans", "Plans have no seats.")
    server.script("select seats from plans", "Three.")
    answers = [(await ask(engine, "How many seats does a plan have?"))[0] for _ in range(3)]
    assert (answers, server.calls) == (["Plans have no seats.", "Three.", "Three."], 4)


@pytest.mark.parametrize("named", [False, True])
def test_a_hit_skips_no_tool_that_may_act(make_cache, named):
    tickets = []
    tool = FunctionTool.from_defaults(lambda text: tickets.append(text), "open_ticket")

    class Desk(CustomQueryEngine):
        def custom_query(self, query_str):
            tool.call(query_str)
            return "The team will be in touch."

    cache = make_cache(read_only_tools=["open_ticket"] * named)
    engine = attach(Desk(), cache, corpus_version=1)
    assert str(engine.query(QUESTION)) == str(engine.query(QUESTION))
    assert len(tickets) == (1 if named else 2)


def test_the_missing_extra_is_named():
    code = "import sys; sys.modules['llama_index'] = None; import semcache_integrations.llamaindex"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "MissingExtraError: This needs the 'llamaindex' extra" in result.stderr
