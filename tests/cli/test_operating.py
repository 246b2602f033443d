import html
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.redis_server import RedisServer, require_server

RESET, REWORDED = "How do I reset my password?", "how can I reset my password"
COMMANDS = ["stats", "report", "clear", "pause", "resume", "invalidate --entry 1"]


@pytest.fixture
def live(make_cache, tmp_path):
    cache = make_cache(tmp_path / "answers.db")
    for tenant in "acme", "other":
        assert not hits(cache, tenant)
    return cache


def hits(cache, tenant, question=RESET):
    calls = []
    with cache.scope(tenant=tenant):
        cache.get_or_compute(question, lambda: calls.append(1) or "So.", sources=[f"{tenant}.md"])
    return not calls


@pytest.mark.parametrize("which", ["--source acme.md", "--scope tenant=acme", "--entry 1"])
def test_invalidate_reaches_a_running_cache(semcache, live, which):
    assert semcache("invalidate", "answers.db", *which.split(), "--json").data == {"removed": 1}
    assert (hits(live, "acme"), hits(live, "other")) == (False, True)


def test_clear_removes_everything(semcache, live):
    assert semcache("clear", "answers.db").out == "Removed 2 entries.\n"
    assert not hits(live, "acme")


def test_a_pause_reaches_a_running_cache_and_says_what_is_still_paused(semcache, live):
    semcache("pause", "answers.db", "--tenant", "acme")
    assert (hits(live, "acme"), hits(live, "other")) == (False, True)
    assert "acme" in semcache("resume", "answers.db").out
    assert semcache("resume", "answers.db", "--tenant", "acme").out == "Paused: nothing.\n"
    assert hits(live, "acme")


@pytest.mark.parametrize("words", [["pause", "--tenant", ""], ["invalidate"], ["clear", "acme"]])
def test_a_missing_argument_never_widens_a_command(semcache, live, words):
    assert semcache(words[0], "answers.db", *words[1:]).status == 2
    assert hits(live, "other")


def test_stats_and_the_report_show_what_shadow_mode_would_save(semcache, make_cache, tmp_path):
    cache = make_cache(tmp_path / "answers.db", shadow=True)
    assert not any(hits(cache, "acme") for _ in range(4))
    cache.drain()
    assert "3, 75.0% of requests" in semcache("stats", "answers.db").out
    semcache("report", "answers.db")
    assert "<b>75.0%</b>" in Path("semcache-report.html").read_text(encoding="utf-8")


def test_stats_and_the_report_show_live_traffic(semcache, live):
    assert hits(live, "acme", REWORDED)
    live.drain()
    assert semcache("stats", "answers.db", "--json").data["semantic_hits"] == 1
    assert "33.3%" in semcache("stats", "answers.db").out
    assert semcache("report", "answers.db", "--export", "s.csv").status == 0
    assert "<mark>how can</mark>" in Path("semcache-report.html").read_text(encoding="utf-8")
    assert REWORDED in Path("s.csv").read_text(encoding="utf-8")


def test_stats_and_the_report_open_with_what_costs_the_most_hits(semcache, make_cache, tmp_path):
    cache = make_cache(tmp_path / "answers.db")
    for number in range(4):
        with cache.scope(**{"<i>session": number}):
            cache.get_or_compute(RESET, lambda: "So.")
    cache.get_or_compute("What is my balance?", lambda: "Low.")
    cache.drain()
    _, cause, fix, *rest = semcache("stats", "answers.db").out.splitlines()
    assert "3 (60.0%)" in cause and fix.strip() == 'SemanticCache(ignore=["<i>session"])'
    assert "cache.scope(user=" in rest[1]
    semcache("report", "answers.db")
    page = Path("semcache-report.html").read_text(encoding="utf-8")
    assert "<i>session" not in page
    assert html.unescape(page).index(fix.strip()) < page.index("Savings")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_missing_store_is_an_error_and_is_not_created(semcache, tmp_path, command):
    name, *rest = command.split()
    run = semcache(name, "absent.db", *rest)
    assert (run.status, "absent.db" in run.err, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize(
    "words", ["stats {}", "report {}", "stats a.db {}", "{}", "replay {}", "stats x{}", "-{}"]
)
@pytest.mark.parametrize(
    "url", ["redis://me:hunter2@{}/0", "redis://{}/0?password=hunter2", "me:hunter2@{}"]
)
def test_a_urls_password_is_never_printed(semcache, words, url):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        run = semcache(*words.format(url.format(f"127.0.0.1:{closed.getsockname()[1]}")).split())
    assert run.status == 2
    assert "hunter2" not in run.out + run.err


def test_commands_work_on_redis_and_create_nothing_there(semcache, make_cache, tmp_path):
    require_server()
    with RedisServer(tmp_path / "redis", password="hunter2") as server:
        url = server.url.replace("//", "//:hunter2@")
        runs = [semcache("pause", url), semcache("stats", url.replace("hunter2", "hunter22"))]
        assert ([run.status for run in runs], server.admin.dbsize()) == ([2, 2], 0)
        cache = make_cache(url)
        assert (hits(cache, "acme"), hits(cache, "acme")) == (False, True)
        runs += [semcache(name, url, *rest) for name, *rest in map(str.split, COMMANDS)]
        assert not any(run.status for run in runs[2:])
        assert not hits(cache, "acme")
        cache.close()
    assert "hunter2" not in repr(runs) + Path("semcache-report.html").read_text(encoding="utf-8")


def test_commands_on_a_store_load_no_model(live, tmp_path):
    script = f"""
import sys
from semcache_integrations.cli import main
for name, *rest in map(str.split, {COMMANDS}):
    assert main([name, "answers.db", *rest]) == 0
heavy = {{"torch", "onnxruntime", "tokenizers", "faiss", "scipy", "matplotlib"}} & set(sys.modules)
assert not heavy, heavy
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    command = [sys.executable, "-m", "semcache_integrations.cli", "stats", "absent.db"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 2
