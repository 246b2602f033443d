"""The replay benchmark, run as a user runs it."""

import pytest

from benchmarks import langchain_replay
from tests.langchain.models import OTHER, QUESTION, REWORDED

pytestmark = pytest.mark.usefixtures("alone")


def test_the_replay_counts_right_and_wrong_hits(tmp_path, capsys):
    rows = [
        f"{QUESTION},password",
        f"{REWORDED},password",
        f"{OTHER},shipping",
        "How do I enable deletion protection?,on",
        "How do I disable deletion protection?,off",
    ]
    (tmp_path / "test.csv").write_text("\n".join(["text,category", *rows]))
    langchain_replay.main([str(tmp_path / "test.csv")])
    table = capsys.readouterr().out
    assert "| LangChainCache | 20.0% (1) | 0.0% (0) |" in table
    assert "| cosine >= 0.92 | 20.0% (1) | 50.0% (1) |" in table
