import subprocess
import sys
from pathlib import Path

import pytest

from semcache_integrations import Strictness

RESET, REWORDED = "How do I reset my password?", "how can I reset my password"
LINES = (Path(__file__).parents[2] / "notebooks/data/pairs.csv").read_text().splitlines(True)


@pytest.fixture(autouse=True)
def pairs(tmp_path):
    (tmp_path / "pairs.csv").write_text("".join(LINES[:13]))


def test_explain_gives_the_verdict_in_words_and_in_json(semcache):
    assert "\nHIT: " in semcache("explain", REWORDED, RESET).out
    strict = semcache("explain", REWORDED, RESET, "--threshold", 1, "--json")
    assert (strict.status, strict.data["hit"]) == (0, False)


def test_calibrate_saves_and_draws_a_setting_that_then_passes_its_check(semcache):
    target = "calibrate", "pairs.csv", "--max-wrong", "60%"
    run = semcache(*target, "--save", "s.json", "--plot", "c.png", "--json", "--progress")
    assert Strictness.load("s.json") == Strictness(**run.data["strictness"])
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")
    assert "pairs/s" in run.err
    assert semcache(*target, "--check", "--strictness", "s.json").status == 0


def test_too_small_a_sample_fails_a_check_and_saves_nothing(semcache):
    plain = semcache("calibrate", "pairs.csv")
    assert (plain.status, "too small" in plain.out) == (0, True)
    assert semcache("calibrate", "pairs.csv", "--check").status == 1
    assert semcache("calibrate", "pairs.csv", "--save", "s.json").status == 1
    assert not Path("s.json").exists()


def test_replay_takes_columns_and_prices_from_flags(semcache):
    Path("log.csv").write_text(f"body;who\n{RESET};a\n{REWORDED};a\n{RESET};b\n{RESET};b\n")
    words = "replay", "log.csv", "--question-column", "Body", "--tenant-column", "who"
    costs = "--call-cost", 0.01, "--requests-per-day", 1000, "--call-seconds", 2
    data = semcache(*words, *costs, "--json").data
    assert (data["exact"]["rate"], data["semantic"]["rate"]) == (0.25, 0.25)
    assert "$5.00 at 1,000 requests" in semcache(*words, *costs).out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("calibrate absent.csv", "Can't read absent.csv"),
        ("calibrate .", "Can't read"),
        ("calibrate pairs.csv --save pairs.csv", "pairs.csv exists"),
        ("calibrate pairs.csv --save no/s.json", "no folder"),
        ("calibrate pairs.csv --save c.png --plot c.png", "named twice"),
        ("calibrate pairs.csv --plot c.txt", ".png or .svg"),
        ("calibrate pairs.csv --max-wrong 5", "such as 0.01"),
        ("calibrate pairs.csv --a-column b --b-column b", "two roles"),
        ("calibrate pairs.csv --strictness pairs.csv", "Can't read settings"),
        ("replay pairs.csv", "--question-column"),
        ("replay pairs.csv --ttl soon", "90m"),
        ("replay pairs.csv --call-cost -1", "0 or more"),
        ("replay pairs.csv --price m=1", "my-model=0.15,0.60"),
        ("explain a b --threshold 2", "from 0 to 1"),
        ("explain a b --disable-rule nothing", "time_sensitive"),
        ("explain a", "required: B"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(semcache, words, message):
    run = semcache(*words.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err
    assert Path("pairs.csv").read_text() == "".join(LINES[:13])


def test_without_the_extra_only_what_needs_it_stops_and_names_it(make_cache, tmp_path):
    make_cache(tmp_path / "a.db").close()
    (tmp_path / "log.csv").write_text(f"question,time\n{RESET},25.03.2026\n")
    script = """
import sys
sys.modules.update(scipy=None, matplotlib=None, jinja2=None)
from semcache_integrations.cli import main
from semcache_integrations.evaluation.pairs import read_pairs
assert read_pairs("pairs.csv").pairs
for words in "stats a.db", "pause a.db", "clear a.db", "explain Why? How?", "replay log.csv":
    assert main(words.split()) == 0
assert main(["report", "a.db"]) == main(["calibrate", "pairs.csv"]) == 2
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (run.returncode, run.stderr.count(b"needs the 'evaluation' extra")) == (0, 2), run.stderr
