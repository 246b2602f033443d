from tests.core.asking import QUESTION


def test_a_refresh_drops_the_old_answer_even_if_the_new_one_cannot_be_stored(cache):
    cache.get_or_compute(QUESTION, lambda: "Use the old form.")
    with cache.refresh():
        cache.get_or_compute(QUESTION, lambda: "Write to ann@acme.com.")
    assert cache.get_or_compute(QUESTION, lambda: "Ask Ann.") == "Ask Ann."
