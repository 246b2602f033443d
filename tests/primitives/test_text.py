import pytest

from semcache_integrations.primitives.text import plain, spelled_out


def test_typography_becomes_ascii_and_other_letters_stay():
    assert plain("“It’s\u00a0５\u2011ish”, Jö\u200brg x²") == '"It\'s 5-ish", Jörg x²'


@pytest.mark.parametrize(
    ("typed", "full"),
    [
        ("Whats new? I can't tell", "What is new? I can not tell"),
        ("im sure it's fine, they're not", "I am sure it is fine, they are not"),
        ("we'll see if it doesnt", "we will see if it does not"),
    ],
)
def test_contractions_are_spelled_out_with_or_without_the_apostrophe(typed, full):
    assert spelled_out(typed) == full


def test_words_that_only_look_like_contractions_stay():
    text = "its well id, Ann's IM, we were ill at O'Hare"
    assert spelled_out(text) == text
