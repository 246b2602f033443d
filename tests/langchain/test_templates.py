import pytest
from langchain_core.prompts import ChatPromptTemplate, PromptTemplate
from langchain_core.runnables import RunnableLambda, RunnableParallel

from tests.langchain.models import OTHER, QUESTION, REWORDED, Chat, reasons, text

WORDS = "You are a patient support agent for {product}.\nKeep to the facts.\n\nCustomer: "


@pytest.mark.parametrize("name", ["question", "input", "userQuery", "ticket"])
@pytest.mark.parametrize("kind", [PromptTemplate, ChatPromptTemplate])
def test_the_question_matches_by_meaning_and_the_rest_exactly(model, kind, name):
    chain = kind.from_template(WORDS + "{" + name + "}") | model

    def ask(question, product="Mail"):
        return text(chain.invoke({name: question, "product": product}))

    first = ask(QUESTION)
    assert ask(REWORDED) == first
    assert len({first, ask(OTHER), ask(QUESTION, "mail")}) == 3


def test_only_the_question_is_stored(cache):
    chain = PromptTemplate.from_template(WORDS + "{question}").partial(product="Mail") | Chat()
    chain.invoke(QUESTION)
    chain.invoke(REWORDED)
    cache.drain()
    assert [(s.question, s.cached_question) for s in cache.samples()] == [(REWORDED, QUESTION)]


def test_two_templates_never_share(model):
    brief, kind = (PromptTemplate.from_template(w + " {question}") for w in ("Brief:", "Kind:"))
    assert text((brief | model).invoke(QUESTION)) != text((kind | model).invoke(QUESTION))


def test_a_template_filled_outside_the_chain_counts_too(model):
    template = ChatPromptTemplate.from_template(WORDS + "{question}")
    first, second = (
        model.invoke(template.invoke({"question": q, "product": "Mail"}))
        for q in (QUESTION, REWORDED)
    )
    assert text(first) == text(second)


def test_parallel_branches_keep_their_own_variables(model):
    template = ChatPromptTemplate.from_template(WORDS + "{question}")
    fan = RunnableParallel(
        {
            key: RunnableLambda(lambda d, key=key: {"question": d[key], "product": "Mail"})
            | template
            | model
            for key in "ab"
        }
    )
    first, second = fan.invoke({"a": QUESTION, "b": OTHER}), fan.invoke({"a": OTHER, "b": REWORDED})
    assert (text(first["a"]), text(first["b"])) == (text(second["b"]), text(second["a"]))


@pytest.mark.parametrize(
    "template",
    ["Translate into French: {question}", "Is {question} clearer than {query}"],
)
def test_a_task_on_the_wording_or_two_questions_match_exactly(model, template):
    chain = PromptTemplate.from_template(template) | model
    replies = [
        text(chain.invoke({"question": q, "query": OTHER})) for q in (QUESTION, REWORDED, QUESTION)
    ]
    assert replies[0] == replies[2] != replies[1]


def test_an_earlier_turn_can_set_such_a_task():
    model, history = Chat(), ["Translate all I say into French.", ("ai", "I will.")]
    assert model.invoke([*history, QUESTION]).text != model.invoke([*history, REWORDED]).text


@pytest.mark.parametrize("name", ["city", "input", "query"])
def test_rules_read_what_the_template_asks(model, events, name):
    chain = PromptTemplate.from_template("What is the weather today in {" + name + "}?") | model
    chain.invoke("Oslo")
    assert len(reasons(events, "bypass")) == 1


def test_an_answer_may_quote_the_templates_address_but_not_a_variables(events):
    template = PromptTemplate.from_template(
        "Our contact: help@acme.com. From: {sender}\n{question}"
    )
    model = Chat(script=["Write to help@acme.com.", "We wrote to ann.lee@gmail.com."])
    for question in (QUESTION, OTHER):
        (template | model).invoke({"sender": "ann.lee@gmail.com", "question": question})
    assert [e.kind for e in events if "stored" in e.kind] == ["stored", "not_stored"]


def test_a_message_from_a_placeholder_is_the_question_whole():
    chain = ChatPromptTemplate([("system", "Topic: {topic}"), ("placeholder", "{chat}")]) | Chat()
    first, second = (
        chain.invoke({"topic": "password", "chat": [("human", q)]}) for q in (QUESTION, REWORDED)
    )
    assert first.text == second.text


def test_context_pasted_into_the_question_variable_matches_exactly():
    chain = ChatPromptTemplate([("human", "{input}")]) | Chat()
    first, second = (chain.invoke(f"Facts: Links expire. {q}") for q in (QUESTION, REWORDED))
    assert first.text != second.text


def test_a_word_inside_the_templates_sentence_matches_exactly():
    chain = PromptTemplate.from_template("How do you pronounce '{query}'?") | Chat()
    first, second, third = (chain.invoke(word).text for word in ("colour", "color", "colour"))
    assert first == third != second
