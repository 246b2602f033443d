"""A custom model's settings keep answers apart, and what it notes as it runs does not."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any
from unittest.mock import Mock

import pytest
from langchain.agents import create_agent
from langchain_core.globals import set_llm_cache
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from pydantic import Field

from semcache_integrations.langchain import LangChainCache, cached
from tests.langchain.models import OTHER, QUESTION, REWORDED, Chat, Text, text


class Meter:
    def __init__(self):
        self.uses, self.voice, self.options = 0, None, {"language": "en"}

    def tick(self):
        self.uses += 1


@dataclass
class Count:
    n: int = 0


class Noting(Chat):
    """Keeps notes in each of the ways that apps do."""

    log: Any = Field(default_factory=list)
    by_kind: Any = Field(default_factory=lambda: {"chat": 0})
    meter: Any = None
    count: Any = None
    spy: Any = None
    last: Any = None
    cost: float = 0.0
    hidden: int = 0
    _latest: str

    limit: int = 0
    terse: bool = False
    rules: list = Field(default_factory=list)
    preamble: str | None = None

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        self.log.append(messages)
        counts = self.by_kind
        counts["chat"] += 1
        self.last, self._latest = messages, messages[-1].text
        self.cost += 0.25
        object.__setattr__(self, "hidden", self.hidden + 1)
        if self.meter:
            self.meter.tick()
        if self.count:
            self.count.n += 1
        if self.spy:
            self.spy(messages)
        return super()._generate(messages)


@pytest.mark.parametrize(
    "shared",
    [
        dict,
        lambda: {"log": [], "by_kind": {"chat": 0}},
        lambda: {"meter": Meter(), "spy": Mock()},
        lambda: {"count": Count()},
        lambda: {"count": SimpleNamespace(n=0)},
    ],
)
def test_counters_and_logs_do_not_count_even_when_models_share_them(shared):
    fields = shared()
    model = Noting(**fields)
    first = model.invoke(QUESTION).text
    model.invoke(OTHER)
    Noting(persona="pirate", **fields).invoke(OTHER)
    assert model.invoke(REWORDED).text == Noting(**fields).invoke(QUESTION).text == first


def test_new_models_that_write_to_one_log_at_once_all_hit_later():
    log, questions = [], [f"Translate: {number}" for number in range(40)]

    def ask(question):
        return Noting(log=log).invoke(question).text

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, questions)) == list(map(ask, questions))


CHANGES = {
    "number": lambda model: setattr(model, "limit", model.limit + 1),
    "flag": lambda model: setattr(model, "terse", True),
    "list": lambda model: model.rules.append("Be brief."),
    "unset": lambda model: setattr(model, "preamble", "Be brief."),
    "held": lambda model: setattr(model.meter, "voice", "pirate"),
    "held table": lambda model: model.meter.options.update(language="de"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_setting_that_the_app_changes_during_a_call_counts(change):
    model = Noting(meter=Meter())
    model.before = lambda call: call == 1 and CHANGES[change](model)
    first, second, third = (model.invoke(QUESTION).text for _ in range(3))
    assert first != second == third


def test_a_change_between_calls_counts_even_in_a_field_that_the_model_writes(model):
    first = text(model.invoke(QUESTION))
    model.calls += 1
    assert text(model.invoke(QUESTION)) != first
    model.calls = 0
    assert text(model.invoke(QUESTION)) == first


async def test_calls_that_skip_the_cache_do_not_turn_a_counter_into_a_setting(cache, model, alone):
    first = text(cached(model, cache).invoke(QUESTION))
    list(model.stream(OTHER))
    model.invoke(OTHER)
    assert [chunk async for chunk in model.astream(OTHER)]
    assert text(cached(model, cache).invoke(QUESTION)) == first


def test_a_model_that_keeps_the_conversation_is_not_answered_from_before_it():
    class Remembering(Chat):
        history: list = Field(default_factory=list)

        def _generate(self, messages, stop=None, run_manager=None, **kwargs):
            self.history.append(messages[-1].text)
            return super()._generate(messages)

    model = Remembering()
    assert model.invoke(QUESTION).text != model.invoke(QUESTION).text


def test_a_model_that_runs_another_directly_hits():
    class Outer(Chat):
        inner: Any

        def _generate(self, messages, stop=None, run_manager=None, **kwargs):
            return self.inner._generate(messages)

    model = Outer(inner=Chat())
    assert model.invoke(QUESTION).text == model.invoke(QUESTION).text
    model.inner.persona = "pirate"
    model.invoke(QUESTION)
    assert model.inner.calls == 2


def test_a_profile_is_noise_only_as_a_chat_models_field():
    class Profiled(Text):
        profile: str

    assert Profiled(profile="a").invoke(QUESTION) != Profiled(profile="b").invoke(QUESTION)
    assert Chat().invoke(QUESTION, profile="a").text != Chat().invoke(QUESTION, profile="b").text


def test_a_ready_reply_that_an_agent_signs_is_still_the_same_setting():
    model = FakeMessagesListChatModel(responses=[AIMessage("Red."), AIMessage("Green.")])
    agent = create_agent(model, name="helper")
    replies = [agent.invoke({"messages": [QUESTION]})["messages"][-1].text for _ in range(2)]
    assert replies == ["Red."] * 2


def by_statement(greeting):
    calls = []

    class Local(Chat):
        def _reply(self):
            calls.append(1)
            return f"{greeting} {super()._reply()}"

    return Local()


def by_call(greeting):
    members = {"_reply": lambda self: f"{greeting} {Chat._reply(self)}", "__module__": __name__}
    return type("Made", (Chat,), members)()


@pytest.mark.parametrize("make", [by_statement, by_call])
def test_a_class_made_by_a_function_is_known_by_what_it_was_made_from(make, make_cache, tmp_path):
    replies = []
    for _ in range(2):
        with make_cache(tmp_path / "a.db") as cache:
            set_llm_cache(LangChainCache(cache))
            replies += [make(word).invoke(QUESTION).text for word in ("Hi.", "Ahoy.")]
    assert replies[:2] == replies[2:] and replies[1].startswith("Ahoy.")


def test_classes_made_from_objects_that_may_change_stay_apart():
    assert by_statement([]).invoke(QUESTION).text != by_statement([]).invoke(QUESTION).text
