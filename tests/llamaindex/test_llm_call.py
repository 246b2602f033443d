import asyncio
import time

import pytest
from llama_index.core import PromptTemplate, Settings
from llama_index.core.callbacks import CallbackManager, LlamaDebugHandler
from llama_index.core.chat_engine import (
    CondensePlusContextChatEngine,
    ContextChatEngine,
    SimpleChatEngine,
)
from llama_index.core.extractors import KeywordExtractor
from llama_index.core.llms import ChatMessage, ImageBlock, TextBlock
from llama_index.core.postprocessor import LLMRerank
from llama_index.core.program import FunctionCallingProgram
from llama_index.core.prompts import ChatPromptTemplate
from llama_index.core.retrievers import VectorIndexRetriever
from llama_index.core.schema import TextNode
from pydantic import BaseModel, ValidationError

from semcache_integrations.errors import ConfigurationError
from semcache_integrations.llamaindex import attach, detach
from tests.llamaindex.corpus import (
    OTHER,
    QUESTION,
    REWORDING,
    call,
    decision,
    document,
    make_engine,
    make_llm,
    make_responses_llm,
    mark,
)
from tests.provider_server import INPUT_TOKENS, Reply

METHODS = [
    a + s + name for a in ("", "a") for s in ("", "stream_") for name in ("chat", "complete")
]
TRIAGE = PromptTemplate("Label this ticket.\n{ticket}")


class Label(BaseModel):
    """A ticket's label."""

    team: str


@pytest.fixture
def llm(llm, cache):
    return attach(llm, cache)


def chat(*texts):
    return [ChatMessage(text, role=("user", "assistant")[i % 2]) for i, text in enumerate(texts)]


@pytest.mark.parametrize("method", METHODS)
async def test_each_method_serves_a_rewording_and_says_why_it_missed(llm, cache, method):
    _, first = await call(llm, method, QUESTION)
    text, hit = await call(llm, method, REWORDING)
    assert (text, type(hit), mark(hit)["layer"]) == ("Answer 1.", type(first), "semantic")
    assert (decision(first)["outcome"], decision(first)["reason"]) == ("miss", "no_candidate")
    assert (await call(llm, method, OTHER))[0] == "Answer 2."
    assert cache.stats().input_tokens_saved == INPUT_TOKENS


@pytest.mark.parametrize("method", ["chat", "astream_chat", "complete"])
async def test_other_providers_hit_unless_a_reply_was_cut_short(server, cache, other_llm, method):
    llm = attach(other_llm, cache)
    server.script(Reply("Open the", finish="length"), "Open the settings.")
    await call(llm, method, QUESTION)
    _, first = await call(llm, method, QUESTION)
    text, hit = await call(llm, method, REWORDING)
    assert (text, server.calls) == ("Open the settings.", 2)
    assert method != "chat" or type(hit) is type(first)


def test_settings_llm_is_cached_until_it_is_detached(server, cache, index, monkeypatch):
    monkeypatch.setattr(Settings, "_llm", make_llm(server.url))
    attach(Settings.llm, cache)
    assert [str(index.as_query_engine().query(QUESTION)) for _ in range(2)] == ["Answer 1."] * 2
    detach(Settings.llm)
    assert str(index.as_query_engine().query(QUESTION)) == "Answer 2."
    with pytest.raises(ConfigurationError, match=r"Settings\.llm"):
        attach(Settings, cache)


def test_arguments_system_prompts_and_images_match_exactly(llm, server, tmp_path):
    image = tmp_path / "screen.png"

    def ask(system="Be brief.", pixels=b"one", **arguments):
        image.write_bytes(pixels)
        asked = ChatMessage(blocks=[TextBlock(text=QUESTION), ImageBlock(path=image)])
        return llm.chat([ChatMessage(system, role="system"), asked], **arguments)

    for _ in range(2):
        ask(), ask("Be warm."), ask(pixels=b"two"), ask(stop=["."])
    assert server.calls == 4


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ({"previous_response_id": "resp_1"}, {}),
        ({"track_previous_responses": True}, {}),
        ({}, {"previous_response_id": "resp_1"}),
    ],
)
def test_a_history_that_the_provider_keeps_bypasses(server, cache, index, options, arguments):
    llm = make_responses_llm(server.url, **options)
    if options:
        engine = attach(make_engine(index, llm), cache)
        assert decision(engine.query(QUESTION))["reason"] == "provider_history"
    reply = attach(llm, cache).chat(chat(QUESTION), **arguments)
    assert (decision(reply)["reason"], cache.stats().entries) == ("provider_history", 0)


def test_invalid_json_is_not_stored_where_json_was_asked_for(llm, server):
    server.script('{"step": "Open', '{"step": "Open settings"}')
    asked = {"response_format": {"type": "json_object"}}
    assert [llm.complete(QUESTION, **asked).text for _ in range(3)][1:] == [
        '{"step": "Open settings"}'
    ] * 2


@pytest.mark.parametrize("model", ["gpt-4o-mini", "gpt-3.5-turbo"])
@pytest.mark.parametrize("form", ["", "a", "stream_", "astream_"])
async def test_structured_prediction_treats_its_text_as_data(server, cache, model, form):
    server.respond = lambda body: (
        Reply(tool=("Label", {"team": "billing"})) if body.get("tools") else '{"team": "billing"}'
    )
    llm = attach(make_llm(server.url, model=model), cache)

    async def label(ticket):
        found = getattr(llm, form + "structured_predict")(Label, TRIAGE, ticket=ticket)
        found = await found if form.startswith("a") else found
        if "stream" in form:
            *_, found = [each async for each in found] if form == "astream_" else found
        return found

    await label("Please cancel my account.")
    assert (await label("Please cancel my account."), server.calls) == (Label(team="billing"), 1)
    await label("please cancel my account")
    assert server.calls == 2


@pytest.mark.parametrize("attached", ["inner", "outer"])
def test_a_structured_llm_hits_with_its_object(server, cache, attached):
    server.respond = lambda body: '{"team": "billing"}'
    structured = make_llm(server.url).as_structured_llm(Label)
    attach(structured if attached == "outer" else structured.llm, cache)
    assert [structured.complete(QUESTION).raw for _ in range(2)] == [Label(team="billing")] * 2
    assert server.calls == 1


def test_a_program_keeps_only_a_call_that_fills_its_class(llm, server):
    server.script(Reply(tool=("Label", {"tem": 1})), Reply(tool=("Label", {"team": "billing"})))
    program = FunctionCallingProgram.from_defaults(Label, prompt=TRIAGE, llm=llm)
    with pytest.raises((ValueError, ValidationError, AssertionError)):
        assert isinstance(program(ticket="Please cancel my account."), Label)
    labels = [program(ticket="Please cancel my account.") for _ in range(2)]
    assert (labels, server.calls) == ([Label(team="billing")] * 2, 2)


async def test_an_extractor_calls_once_for_each_text(llm, server):
    nodes = [TextNode(text=text) for text in ("Cancel my order today.", "Cancel my order today!")]
    first = await KeywordExtractor(llm=llm, show_progress=False).aextract(nodes)
    again = await KeywordExtractor(llm=llm, show_progress=False).aextract(nodes)
    assert (again, server.calls) == (first, 2)


@pytest.mark.parametrize("streaming", [False, True])
async def test_any_engine_over_it_hits_stays_fresh_and_can_be_erased(
    index, llm, cache, ask, streaming
):
    engine = make_engine(index, llm, streaming=streaming)
    await ask(engine, QUESTION)
    assert (await ask(engine, REWORDING))[0] == "Answer 1."
    index.update_ref_doc(document("password", "Reset a password by post."))
    assert (await ask(engine, QUESTION))[0] == "Answer 2."
    assert cache.invalidate(sources=["password.md"]) == 2


def test_a_prompt_that_the_app_writes_around_passages_serves_rewordings(index, llm, cache):
    def answer(question):
        passages = "\n".join(node.text for node in VectorIndexRetriever(index).retrieve(question))
        return llm.complete(f"Use these notes.\n{passages}\nQuestion: {question}\nAnswer:").text

    assert list(map(answer, [QUESTION, REWORDING, OTHER])) == ["Answer 1."] * 2 + ["Answer 2."]
    assert cache.invalidate(sources=["refund"]) == 1


async def test_under_an_attached_engine_it_caches_only_the_reranking(
    index, llm, server, cache, ask
):
    server.respond = lambda body: "Doc: 1, Relevance: 9" if "Doc: " in str(body) else "Call us."
    engine = attach(make_engine(index, llm, node_postprocessors=[LLMRerank(llm)]), cache)
    await ask(engine, QUESTION)
    _, hit = await ask(engine, QUESTION)
    assert (str(hit), server.calls, cache.stats().entries) == ("Call us.", 2, 2)
    cache.report_wrong(mark(hit)["id"])
    await ask(engine, QUESTION)
    assert server.calls == 3


def test_greetings_and_reworded_openings_do_not_split_chats(llm, server):
    def converse(*turns):
        engine = SimpleChatEngine.from_defaults(llm=llm, system_prompt="Be brief.")
        return [str(engine.chat(turn)) for turn in turns][-2:]

    first = converse(QUESTION, "Does that work on a phone?")
    assert converse("hi", REWORDING, "Does that work on a phone?") == first
    assert converse(OTHER, "Does that work on a phone?")[1] not in first


def test_with_history_ignored_later_turns_read_and_never_write(server, make_cache):
    llm = attach(make_llm(server.url), make_cache(ignore=["history"]))
    history = ("I am Ann, and I like trains.", "Noted.")
    llm.chat(chat(*history, QUESTION))
    assert str(llm.chat(chat(QUESTION)).message.content) == "Answer 2."
    assert mark(llm.chat(chat(*history, REWORDING)))


@pytest.mark.parametrize("engine_too", [False, True])
def test_with_history_ignored_a_chat_engine_hits_by_its_condensed_question(
    index, server, make_cache, engine_too
):
    cache = make_cache(ignore=["history"])
    llm = attach(make_llm(server.url), cache)

    def ask(message, *history):
        engine = CondensePlusContextChatEngine.from_defaults(VectorIndexRetriever(index), llm)
        return str((attach(engine, cache) if engine_too else engine).chat(message, chat(*history)))

    ask(QUESTION)
    server.script(REWORDING, OTHER)
    assert ask("How do I change it?", "I lost my password.", "Oh dear.") == "Answer 1."
    assert ask("How do I change it?", "I want my money back.", "Oh dear.") == "Answer 4."


def test_a_question_that_condensing_leaves_as_it_is_stands_alone(index, server, make_cache):
    cache, question = make_cache(ignore=["history"]), "Can I reset a password if I forgot it?"
    server.script("Yes.", question)
    for history in ([], chat("I like trains.", "Noted.")):
        engine = CondensePlusContextChatEngine.from_defaults(
            VectorIndexRetriever(index), make_llm(server.url)
        )
        assert str(attach(engine, cache).chat(question, history)) == "Yes."


def test_reworded_chats_share_their_condensing(index, llm, server, cache):
    server.respond = lambda body: OTHER if "Standalone" in str(body) else f"Answer {server.calls}."

    def converse(opening):
        engine = CondensePlusContextChatEngine.from_defaults(VectorIndexRetriever(index), llm)
        return [str(attach(engine, cache).chat(turn)) for turn in (opening, "And for a refund?")]

    assert converse(QUESTION) == converse(REWORDING) == ["Answer 1.", "Answer 3."]
    assert server.calls == 3


@pytest.mark.parametrize("by", ["argument", "function"])
def test_an_ignored_variable_is_shared_unless_the_answer_shows_it(server, make_cache, by):
    llm = attach(make_llm(server.url), make_cache(ignore=["user_name"]))
    turns = [("system", "You are helping {user_name}."), ("user", "{question}")]

    def ask(name):
        functions = {"user_name": lambda **_: name} if by == "function" else {}
        prompt = ChatPromptTemplate.from_messages(turns, function_mappings=functions)
        return llm.predict(prompt, question=QUESTION, **{} if functions else {"user_name": name})

    server.script("Ann, open the settings.", "Open the settings.")
    assert list(map(ask, ["Ann", "Bob", "Cleo"]))[1:] == ["Open the settings."] * 2


def test_a_miss_names_the_variable_that_differs(llm, cache):
    prompt = PromptTemplate("The customer is on the {plan} plan.\nQuestion: {question}")
    for plan in ("free", "gold"):
        llm.predict(prompt, plan=plan, question=QUESTION)
    assert cache.stats().differing_parts == {"variable:plan": 1}


@pytest.mark.parametrize("method", ["chat", "astream_chat"])
async def test_a_seeded_answer_is_served_with_no_call(llm, server, cache, method):
    with cache.seed("Use the link on the sign-in page."):
        await call(llm, method, QUESTION)
    assert (await call(llm, method, REWORDING))[0] == "Use the link on the sign-in page."
    assert server.calls == 0


async def test_32_tasks_make_one_call(llm, server):
    server.respond = lambda body: time.sleep(0.3) or "Open settings."
    found = await asyncio.gather(*(call(llm, "astream_chat", QUESTION) for _ in range(32)))
    assert ({text for text, _ in found}, server.calls) == ({"Open settings."}, 1)


def test_a_stream_that_is_not_read_to_its_end_is_not_stored(llm, cache):
    stream = llm.stream_complete(QUESTION)
    next(stream)
    stream.close()
    assert cache.stats().entries == 0


@pytest.mark.parametrize("method", METHODS)
async def test_on_a_miss_callbacks_get_the_events_that_they_got_before(server, cache, method):
    async def events(wrap):
        tracer = LlamaDebugHandler(print_trace_on_end=False)
        llm = make_llm(server.url, callback_manager=CallbackManager([tracer]))
        await call(wrap(llm), method, QUESTION)
        return [event.event_type for event in tracer.sequential_events]

    assert await events(lambda llm: attach(llm, cache)) == await events(lambda llm: llm) != []


def test_an_earlier_question_is_never_taken_for_the_condensed_one(index, server, make_cache):
    llm = attach(make_llm(server.url), make_cache(ignore=["history"]))
    engine = ContextChatEngine.from_defaults(VectorIndexRetriever(index), llm=llm)
    answers = [str(engine.chat(turn)) for turn in (QUESTION, "Can I reset that password twice?")]
    assert answers == ["Answer 1.", "Answer 2."]
