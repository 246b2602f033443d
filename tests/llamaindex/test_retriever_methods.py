import pytest
from llama_index.core import get_response_synthesizer
from llama_index.core.retrievers import VectorIndexRetriever

from semcache_integrations.llamaindex import attach
from tests.llamaindex.corpus import QUESTION, REWORDING, document, make_index

BEST = "I reset my password"


@pytest.mark.parametrize("asynchronous", [False, True])
async def test_a_rewording_with_another_tail_gets_the_same_prompt(llm, cache, asynchronous):
    index = make_index(
        [document(*each) for each in (("best", BEST), ("a", "how can"), ("b", "how do"))]
    )
    retriever = attach(VectorIndexRetriever(index), cache)
    synthesizer = get_response_synthesizer(attach(llm, cache))

    async def answer(question):
        found = retriever.aretrieve(question) if asynchronous else retriever.retrieve(question)
        nodes = await found if asynchronous else found
        return str(synthesizer.synthesize(question, nodes)), [node.text for node in nodes]

    assert await answer(QUESTION) == await answer(REWORDING) == ("Answer 1.", [BEST, "how do"])
    assert cache.stats().requests == 2
    index.insert(document("new", "how can how can I"))
    text, passages = await answer(REWORDING)
    assert (text, "how can how can I" in passages) == ("Answer 2.", True)
