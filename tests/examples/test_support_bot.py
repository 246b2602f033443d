"""The demo, run as a user runs it."""

import io
import re
import subprocess
import sys

import pytest
from langchain_core.globals import set_llm_cache

from examples import support_bot
from tests.provider_server import ProviderServer, Reply

QUESTION, REWORDED = "How do I reset my password?", "how can I reset my password"


def search_then_quote(body):
    last = body["messages"][-1]
    if last["role"] == "tool":
        return last["content"]
    query = {"query": last["content"]}
    return "Hello!" if last["content"] == "Hi!" else Reply(tool=("search_help", query))


@pytest.fixture
def server(caplog):
    # The demo quietens our logger, and later tests read it. `caplog` puts the level back.
    caplog.set_level("NOTSET", "semcache_integrations")
    with ProviderServer(search_then_quote) as server:
        yield server
    set_llm_cache(None)


def run(server, *arguments):
    support_bot.main(["--base-url", server.url, "--model", "m", *arguments])


def decisions(printed):
    """For each question, what became of each model call."""
    turns = printed.split("\nQ: ")[1:]
    return [" ".join(re.findall(r"^   (HIT|MISS|BYPASS) \(\w+", t, re.MULTILINE)) for t in turns]


def test_the_story_saves_calls_and_follows_an_edit(server, capsys):
    run(server)
    printed = capsys.readouterr().out
    assert decisions(printed) == [
        *("MISS MISS", "HIT HIT", "MISS", "HIT HIT"),
        *("MISS MISS", "MISS MISS", "HIT HIT", "HIT MISS"),
    ]
    assert re.findall(r"A: The annual plan costs (\S+)", printed) == ["$100.", "$100.", "$90."]
    assert f"saved 7 of {server.calls + 7} model calls" in printed


def test_each_question_of_a_file_is_a_chat(server, tmp_path, capsys):
    questions = tmp_path / "questions.txt"
    questions.write_text(f"{QUESTION}\r\n\r\n{REWORDED}", "utf-8-sig")
    run(server, "--questions", str(questions))
    assert decisions(capsys.readouterr().out) == ["MISS MISS", "HIT HIT"]
    assert server.requests[0]["messages"][-1]["content"] == QUESTION


def test_a_typed_chat_keeps_its_history_until_an_empty_line(server, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"{QUESTION}\n{REWORDED}\n\n{REWORDED}\n"))
    run(server, "--chat")
    printed = capsys.readouterr().out.replace("> Q: ", "Q: ")
    assert decisions(printed) == ["MISS MISS", "MISS MISS", "HIT HIT"]


def test_it_stops_with_a_message_when_the_endpoint_refuses(server):
    server.script(Reply(status=401))
    with pytest.raises(SystemExit, match="401"):
        run(server)


def test_it_names_a_file_that_it_cannot_read(server, tmp_path, capsys):
    with pytest.raises(SystemExit):
        run(server, "--questions", str(tmp_path / "absent.txt"))
    assert "absent.txt" in capsys.readouterr().err


def test_its_own_process_never_loads_torch(server):
    program = f"""
import sys
from examples import support_bot
support_bot.main(["--base-url", {server.url!r}, "--model", "m"])
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
