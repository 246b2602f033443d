"""The demo and the replay benchmark, run as a user runs them."""

import re

import pytest

from benchmarks import langchain_replay
from examples import support_bot
from tests.langchain.models import OTHER, QUESTION, REWORDED
from tests.provider_server import Reply

pytestmark = pytest.mark.usefixtures("alone")


@pytest.fixture(autouse=True)
def log_level(caplog):
    """The demo quietens our logger, and later tests read it. `caplog` puts the level back."""
    caplog.set_level("NOTSET", "semcache_integrations")


def test_the_demo_shows_each_decision_with_its_reason_and_time(server, tmp_path, capsys):
    questions = tmp_path / "questions.txt"
    questions.write_text(f"{QUESTION}\r\n\r\n{REWORDED}\r\nWhere is my order?", "utf-8-sig")
    support_bot.main(["--base-url", server.url, "--model", "m", "--questions", str(questions)])
    decisions = re.findall(r"(\w+) in [\d,.]+ ms \(\w+.*\)", capsys.readouterr().out)
    assert decisions == ["MISS", "HIT", "BYPASS"]
    assert server.requests[0]["messages"][-1]["content"] == QUESTION


def test_the_demo_stops_with_a_message_when_the_endpoint_refuses(server):
    server.script(Reply(status=401))
    with pytest.raises(SystemExit, match="401"):
        support_bot.main(["--base-url", server.url, "--model", "m"])


def test_the_demo_names_a_file_that_it_cannot_read(tmp_path, capsys):
    with pytest.raises(SystemExit):
        support_bot.main(["--questions", str(tmp_path / "absent.txt")])
    assert "absent.txt" in capsys.readouterr().err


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
