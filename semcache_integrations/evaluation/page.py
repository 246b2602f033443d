"""The report: one HTML page that loads nothing and runs no script."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from difflib import SequenceMatcher
from importlib.resources import files
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ..telemetry.samples import Sample
from ..telemetry.stats import Stats
from . import display
from .errors import require_extra
from .outputs import check_output, starts_with, write_output
from .review import CacheOrStore, distinct, opened
from .table import PathArgument

_MARK = b'<meta name="generator" content="semcache report">'
_SHOWN = 100
"""Of the matches, and of the near misses."""
_LONGEST_TEXT = 2000
_BINS = 50
# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+|\S")


class TextSpan(NamedTuple):
    text: str
    differs: bool


class SimilarityBin(NamedTuple):
    edge: float
    hits: int
    misses: int


def report(store: CacheOrStore, path: PathArgument = "semcache-report.html") -> Path:
    """Write the page for a cache, a store's file or a Redis URL, and return its path."""
    require_extra("jinja2")
    file = check_output(path, starts_with(_MARK))
    with opened(store) as cache:
        page = render(cache.stats(), cache.samples())
    write_output(file, page.encode())
    return file


def render(stats: Stats, samples: Sequence[Sample]) -> str:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(
        number=lambda count: f"{count:,.0f}",
        percent=display.percent,
        dollars=display.dollars,
        duration=display.duration,
        by_count=display.by_count,
        shown=_shown,
    )
    pairs = sorted(distinct(samples), key=_risk)
    near_misses = [sample for sample in pairs if sample.outcome == "near_miss"]
    matches = [sample for sample in pairs if sample.outcome != "near_miss"]
    shown = sorted(matches[:_SHOWN] + near_misses[:_SHOWN], key=_risk)
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        stats=stats,
        made=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        bins=_histogram(stats),
        sampled=len(pairs),
        pairs=[(s, *marked(s.question, s.cached_question)) for s in shown],
        share=display.share,
    )


def marked(a: str, b: str) -> tuple[list[TextSpan], list[TextSpan]]:
    """Split two questions into the stretches that they share and those that differ."""
    texts = _shown(a), _shown(b)
    words = [list(_WORD.finditer(text)) for text in texts]
    first, second = ([word[0] for word in each] for each in words)
    matcher = SequenceMatcher(None, first, second)
    changes = [change for change in matcher.get_opcodes() if change[0] != "equal"]
    return (
        _spans(texts[0], words[0], [change[1:3] for change in changes]),
        _spans(texts[1], words[1], [change[3:5] for change in changes]),
    )


def _spans(text: str, words: list[re.Match[str]], changes: list[tuple[int, int]]) -> list[TextSpan]:
    cuts = [0]
    for first, end in changes:
        if first < end:
            cuts += words[first].start(), words[end - 1].end()
    pieces = enumerate(pairwise([*cuts, len(text)]))
    return [TextSpan(text[start:end], differs=number % 2 == 1) for number, (start, end) in pieces]


def _shown(text: str) -> str:
    cut = text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
    return display.visible(cut.replace("\r\n", "\n"), keep="\n\t")


def _risk(sample: Sample) -> tuple[int, float]:
    if sample.outcome == "near_miss":
        return 3, -sample.similarity
    if sample.question == sample.cached_question and sample.agreed is not False:
        return 4, 0
    return {False: 0, None: 1, True: 2}[sample.agreed], sample.similarity


def _histogram(stats: Stats) -> list[SimilarityBin]:
    counts = [[0, 0] for _ in range(_BINS)]
    for side, found in enumerate((stats.similarity_hits, stats.similarity_misses)):
        for edge, count in found.items():
            counts[min(max(round(float(edge) * _BINS), 0), _BINS - 1)][side] += count
    used = [at for at, both in enumerate(counts) if any(both)]
    # Start on a tenth, where the axis has its labels.
    start = min(used[0] // 5 * 5, 35) if used else _BINS
    return [SimilarityBin(at / _BINS, *counts[at]) for at in range(start, _BINS)]
