import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from semcache_integrations.evaluation import FileError, report
from semcache_integrations.evaluation.differences import marked
from semcache_integrations.evaluation.display import visible
from semcache_integrations.evaluation.page import render
from semcache_integrations.telemetry.stats import ErrorRate, summarise
from tests.evaluation.sampled import HOSTILE, sample, store_with

STATS = summarise({"hit:exact": 1}, 1, frozenset(), None)
# The report runs no script, so a page around it does the measuring.
PROBE = """<!doctype html><meta charset="utf-8"><pre></pre>
<iframe width="360" srcdoc="%s" onload="
  const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  all('details').forEach(each => each.open = true);
  document.querySelector('pre').textContent = JSON.stringify({
    title: page.title,
    asked: all('article > dl > dd:first-of-type').map(each => each.textContent),
    foreign: all('script, img, link, iframe, [onerror], th b, article h1').length,
    fetched: this.contentWindow.performance.getEntriesByType('resource').length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    bar: all('.bars .hit')[0].getBoundingClientRect().height,
  });
"></iframe>"""


def differing(a, b):
    return ["".join(span.text for span in side if span.differs).strip() for side in marked(a, b)]


def test_only_the_words_that_differ_are_marked():
    assert differing("How to enable it in 30 s?", "How to disable it in 30 s?") == [
        "enable",
        "disable",
    ]
    assert differing("Reset a password?", "Reset a password manager?") == ["", "manager"]
    assert differing("如何开启通知", "如何关闭通知") == ["开启", "关闭"]


def test_the_riskiest_pairs_come_first():
    riskiest_first = [
        sample("q0", outcome="shadow", similarity=0.99, agreed=False),
        sample("q1", similarity=0.82),
        sample("q2", similarity=0.95),
        sample("q3", outcome="audit", similarity=0.8, agreed=True),
        sample("q4", outcome="near_miss", similarity=0.99),
        sample("q5", outcome="near_miss", similarity=0.7),
    ]
    page = render(STATS, riskiest_first[::-1])
    assert re.findall(r"<mark>q(\d)", page) == list("012345")


def test_many_matches_do_not_crowd_out_the_near_misses():
    page = render(STATS, [*(sample(f"q{n}") for n in range(300)), sample("x", outcome="near_miss")])
    assert "101 of 301 sampled" in page
    assert "Near miss" in page


def test_the_measured_wrong_hit_rate_comes_with_its_interval():
    page = render(replace(STATS, wrong_hit_rate=ErrorRate(0.02, 0.005, 0.051, 200)), [])
    assert re.search(r"2\.00%.*0\.50% to 5\.10%, from 200 judged", page)
    assert "Measured" not in render(STATS, [])


def test_a_report_replaces_an_earlier_report_but_not_the_store(tmp_path):
    store = store_with(tmp_path, [])
    assert report(store, tmp_path / "r.html") == report(store, tmp_path / "r.html")
    with pytest.raises(FileError, match="exists"):
        report(store, store)


def test_prompts_stay_text_in_a_real_browser_on_a_narrow_screen(tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    store = store_with(tmp_path, [sample(text) for text in HOSTILE])
    page = report(store, tmp_path / "report.html").read_text(encoding="utf-8")
    (probe := tmp_path / "probe.html").write_text(PROBE % html.escape(page), encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    dom = subprocess.run([*command, probe.as_uri()], capture_output=True, check=True, timeout=120)
    seen = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom.stdout.decode())[1]))
    assert set(seen.pop("asked")) == {visible(t.replace("\r\n", "\n"), "\n\t") for t in HOSTILE}
    assert seen.pop("bar") > 100
    assert seen == {"title": "Semantic cache report", "foreign": 0, "fetched": 0, "overflow": 0}
