"""An app on each framework, whose own model is also the judge."""

import itertools
import json
import random

import pytest
from langchain_openai import ChatOpenAI

from semcache_integrations.langchain import cached
from semcache_integrations.llamaindex import attach
from tests.learning.test_learner import TOPICS, WORDS, TopicEmbeddings
from tests.llamaindex.corpus import document, make_engine, make_index, make_llm
from tests.provider_server import ProviderServer


def langchain_app(url):
    model = ChatOpenAI(model="gpt-4o-mini", base_url=url + "/v1", api_key="none")
    return model, lambda cache, question: cached(model, cache).invoke(question).text


def llamaindex_app(url):
    llm = make_llm(url)
    engine = make_engine(make_index([document("refund")]), llm)
    return llm, lambda cache, question: str(attach(engine, cache).query(question))


@pytest.mark.parametrize("app", [langchain_app, llamaindex_app])
def test_an_app_learns_and_every_model_call_is_accounted_for(make_cache, app):
    numbers = itertools.count()

    def respond(body):
        prompt = body["messages"][-1]["content"]
        if "answer_1" in prompt:
            _, one, other = json.loads(prompt.splitlines()[-1]).values()
            return "SAME" if one.split()[-1] == other.split()[-1] else "DIFFERENT"
        return f"Reply {next(numbers)}: " + next(topic for topic in TOPICS if topic in prompt)

    with ProviderServer(respond) as server:
        model, ask = app(server.url)
        cache = make_cache(
            max_error=0.1, judge=model, embedder=TopicEmbeddings(), verifier=lambda a, b: 0.0
        )
        chance = random.Random(0)
        cache._pipeline.learner.draw = chance.random
        for topic in TOPICS * 15:
            question = "What is the {} {} {} for in the {}?".format(*chance.sample(WORDS, 3), topic)
            assert ask(cache, question).endswith(topic)
            cache.drain()
    stats = cache.stats()
    assert stats.semantic_hits > 20
    assert not stats.errors
    assert stats.model_calls_saved == stats.requests - server.calls
