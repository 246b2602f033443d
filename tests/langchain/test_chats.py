"""Chats share what they can, and nothing that only one of them said."""

from dataclasses import dataclass
from operator import itemgetter

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt
from langchain_core.documents import Document
from langchain_core.globals import set_llm_cache
from langchain_core.prompts import ChatPromptTemplate, PromptTemplate
from langchain_core.runnables import RunnableBranch, RunnablePassthrough

from semcache_integrations.langchain import LangChainCache, cached
from tests.langchain.models import OTHER, QUESTION, REWORDED, Chat, Shelf, text

TEMPLATE = ChatPromptTemplate(
    [("system", "You support {product}."), ("placeholder", "{chat}"), ("human", "Q: {question}")]
)
FOLLOW_UP = "How long does that take?"


@pytest.fixture
def ignoring(make_cache):
    def install(*names):
        set_llm_cache(LangChainCache(cache := make_cache(ignore=names)))
        return cache

    return install


def chat(model, *questions):
    history = []
    for question in questions:
        inputs = {"product": "Mail", "chat": history, "question": question}
        history += [("human", question), ("ai", (TEMPLATE | model).invoke(inputs).text)]
    return history[-1][1]


def test_greetings_and_thanks_do_not_split_the_cache():
    model = Chat()
    assert chat(model, "Hi there!", QUESTION) == chat(model, REWORDED)
    assert chat(model, QUESTION, "ok, thanks", OTHER) == chat(model, "hello", QUESTION, OTHER)


def test_chats_that_began_with_rewordings_share_follow_ups_across_processes(make_cache, tmp_path):
    replies = []
    for questions in ([QUESTION, FOLLOW_UP], [REWORDED, FOLLOW_UP], [OTHER, FOLLOW_UP]):
        set_llm_cache(LangChainCache(make_cache(tmp_path / "a.db")))
        replies.append(chat(Chat(), *questions))
    assert replies[0] == replies[1] != replies[2]


@pytest.mark.parametrize("named_first", [True, False])
def test_a_chat_that_gave_a_name_shares_no_follow_up(named_first):
    openings = [f"Hi, I'm Alice. {QUESTION}", QUESTION]
    model = Chat()
    first, second = openings if named_first else openings[::-1]
    asked = "Can you write that as a signed note?"
    assert chat(model, first, asked) != chat(model, second, asked)


def test_an_answer_that_greets_its_asker_by_name_reaches_nobody_else():
    model = Chat(script=["Hi Alice, open Settings."])
    chat(model, f"Hi, I'm Alice. {QUESTION}")
    assert "Alice" not in chat(model, QUESTION) + chat(model, f"Hi, I'm Bob. {QUESTION}")


def test_with_history_ignored_later_turns_read_and_never_write(ignoring):
    cache, model = ignoring("history"), Chat()
    assert chat(model, OTHER, QUESTION) != chat(model, OTHER, QUESTION)
    assert cache.stats().entries == 1
    assert chat(model, QUESTION) == chat(model, OTHER, REWORDED)


def test_with_history_ignored_a_turn_that_points_back_gets_no_first_turns_answer(ignoring):
    ignoring("history")
    model = Chat()
    assert len({chat(model, *before, FOLLOW_UP) for before in ([], [QUESTION], [OTHER])}) == 3


def test_a_templates_examples_are_not_history(ignoring):
    ignoring("history")

    def ask(example):
        turns = [("human", "hello"), ("ai", example), ("human", "{question}")]
        return (ChatPromptTemplate(turns) | Chat()).invoke(QUESTION).text

    assert ask("Ahoy!") == ask("Ahoy!") != ask("Good day.")


def test_history_in_a_string_is_ignored_in_the_same_way(ignoring, model):
    cache = ignoring("history")
    chain = PromptTemplate.from_template("So far:\n{chat_history}\nUser: {question}") | model

    def ask(question, history=""):
        return text(chain.invoke({"question": question, "chat_history": history}))

    ask(OTHER, "User: I live in Oslo.")
    assert cache.stats().entries == 0
    assert ask(QUESTION) == ask(REWORDED, "User: I live in Oslo.")


async def test_a_later_turn_is_served_by_its_condensed_question(ignoring):
    cache, model = ignoring("history"), Chat(script=["Open Settings.", REWORDED])
    turns = [("placeholder", "{chat_history}"), ("human", "{input}")]
    condense = ChatPromptTemplate([("system", "Write a standalone question."), *turns])
    answer = ChatPromptTemplate([("system", "Use this:\n{context}"), *turns])
    shelf = cached(Shelf(documents=[Document("Passwords are under Settings.")]), cache)
    query = RunnableBranch(
        (lambda x: x["chat_history"], condense | model | text), itemgetter("input")
    )
    context = query | shelf | (lambda documents: documents[0].page_content)
    chain = RunnablePassthrough.assign(context=context) | answer | model
    chain.invoke({"input": QUESTION, "chat_history": []})
    history = [("human", "What are the password rules?"), ("ai", "Twelve letters.")]
    later = await chain.ainvoke({"input": "And how do I reset it?", "chat_history": history})
    assert (later.text, model.calls) == ("Open Settings.", 2)


PERSONAL = {
    "system": ChatPromptTemplate(
        [("system", "Always help {user_name} with {product}."), ("human", "{question}")]
    ),
    "text": PromptTemplate.from_template("Always help {user_name} with {product}.\n{question}"),
}


@pytest.mark.parametrize("template", PERSONAL)
def test_an_ignored_variable_does_not_split_the_cache_and_others_do(ignoring, model, template):
    ignoring("userName")

    def ask(name, product="Mail"):
        inputs = {"user_name": name, "product": product, "question": QUESTION}
        return text((PERSONAL[template] | model).invoke(inputs))

    assert ask("Ann") == ask("Al") == ask("") == ask(4711) != ask("Ann", "Drive")


def test_an_answer_that_shows_an_ignored_value_is_not_stored(ignoring):
    cache, model = ignoring("user_name"), Chat(script=["Open Settings, Ann."])
    (PERSONAL["system"].partial(user_name="Ann", product="Mail") | model).invoke(QUESTION)
    assert cache.stats().entries == 0


def test_an_ignored_value_is_found_in_a_prompt_written_from_the_runtime_context(ignoring):
    @dataclass
    class Context:
        first_name: str
        plan: str

    @dynamic_prompt
    def prompt(request):
        context = request.runtime.context
        return f"You help {context.first_name}, who has the {context.plan} plan."

    ignoring("first_name")
    agent = create_agent(Chat(), middleware=[prompt], context_schema=Context)

    def ask(*context):
        return agent.invoke({"messages": [QUESTION]}, context=Context(*context))["messages"][
            -1
        ].text

    assert ask("Ann", "free") == ask("Bob", "free") != ask("Bob", "gold")


def test_a_miss_names_the_variable_that_differs(cache):
    for name in ("Ann", "Bob"):
        inputs = {"user_name": name, "product": "Mail", "question": QUESTION}
        mark = (PERSONAL["system"] | Chat()).invoke(inputs).response_metadata["semcache"]
    assert "user_name" in mark["detail"] and "Ann" not in mark["detail"]


def test_an_approved_answer_is_seeded_through_the_apps_own_chain(cache, model):
    shelf = Shelf(documents=[Document("Passwords are under Settings.", id="faq")])
    template = ChatPromptTemplate([("system", "Use this:\n{context}"), ("human", "{question}")])
    chain = (
        {"context": cached(shelf, cache), "question": lambda q: q} | template | cached(model, cache)
    )
    with cache.seed("Open Settings."):
        assert text(chain.invoke(QUESTION)) == "Open Settings."
    assert "".join(map(text, chain.stream(REWORDED))) == "Open Settings." and not model.calls
    assert cache.invalidate(sources="faq") == 1
