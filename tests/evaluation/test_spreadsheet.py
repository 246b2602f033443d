import random
import re

import pytest

from semcache_integrations.evaluation.spreadsheet import as_cell, from_cell


def test_any_text_comes_back_unchanged_and_starts_no_formula():
    pick = random.Random(0)
    pieces = [*"=+-@＝'\" ,;\t\r\n/", "5", "May", "true", "why"]
    for _ in range(30_000):
        text = "".join(pick.choices(pieces, k=pick.randint(0, 6)))
        cell = as_cell(text)
        assert from_cell(cell) == text
        assert not re.search(r'(^|[,;\t\r\n])[ "]*[=+\-@＝]', cell)


@pytest.mark.parametrize("text", ["007", "1/2", "May 5", "March 5, 2020", "TRUE", " x", "'tis"])
def test_what_a_spreadsheet_would_rewrite_is_marked_as_text(text):
    assert as_cell(text) == "'" + text


def test_an_ordinary_question_is_left_alone():
    assert as_cell("What's 2+2, and is e-mail ok?") == "What's 2+2, and is e-mail ok?"
