"""Why no hits: a miss names what differs, and the totals say how to mend it."""

import pytest

from semcache_integrations import Answer, Reason, Request
from tests.core.asking import QUESTION, REWORDED, Model

PARTS = {"system_prompt": "Be brief.", "variable:name": "Annabel"}


def ask(cache, question, scope=None, parts=PARTS, **more):
    miss = cache.lookup(Request(question, scope=scope or {"tenant": "a"}, parts=parts, **more))
    cache.admit(miss, Answer("Use the form."))
    return miss.reason


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"parts": PARTS | {"variable:name": "Bob"}}, "variable:name"),
        ({"parts": PARTS | {"history": "Hi", "tools": "t"}}, "history, tools"),
        ({"scope": {"tenant": "a", "user_id": "1"}}, "scope:user"),
        ({"context": "v2"}, "context"),
    ],
)
def test_a_miss_names_the_part_that_differs(cache, change, part):
    ask(cache, QUESTION)
    reason = ask(cache, REWORDED, **change)
    assert (reason.name, reason.part) == ("namespace_differs", part)
    assert cache.stats().differing_parts == dict.fromkeys(part.split(", "), 1)


def test_nothing_is_said_of_other_tenants_far_questions_or_erased_entries(cache):
    ask(cache, QUESTION)
    other = {"system_prompt": "Be kind."}
    assert ask(cache, QUESTION, {"tenant": "b"}, other).name == "no_candidate"
    assert ask(cache, "What is a cache?", parts=other).name == "no_candidate"
    cache.clear()
    assert ask(cache, QUESTION, parts=other).name == "no_candidate"


def test_it_holds_after_a_restart_and_stores_no_value(make_cache, tmp_path):
    with make_cache(tmp_path / "a.db") as first:
        ask(first, QUESTION, is_data=True)
    assert b"Annabel" not in b"".join(file.read_bytes() for file in tmp_path.iterdir())
    parts = PARTS | {"system_prompt": "New."}
    reason = ask(make_cache(tmp_path / "a.db"), QUESTION, parts=parts, is_data=True)
    assert reason.part == "system_prompt"


def test_the_advice_is_ranked_and_its_line_of_code_mends_the_misses(make_cache):
    def run(cache):
        for session in range(4):
            with cache.scope(tenant="a", session=session):
                cache.get_or_compute(QUESTION, Model())
        cache.bypass(Reason("tool_call", part="search_docs"))
        return cache.stats()

    advice = run(make_cache()).advice
    assert [(each.count, each.fix) for each in advice] == [
        (3, 'SemanticCache(ignore=["session"])'),
        (1, 'SemanticCache(read_only_tools=["search_docs"])'),
        (1, ""),
    ]
    assert run(eval(advice[0].fix, {"SemanticCache": make_cache})).hits == 3
