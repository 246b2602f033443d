"""The report: one HTML page that loads nothing and runs no script."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from ..telemetry.samples import Sample
from ..telemetry.stats import Stats
from . import display
from .differences import marked
from .errors import require_extra
from .outputs import check_output, starts_with, write_output
from .review import CacheOrStore, distinct, opened
from .table import PathArgument

_MARK = b'<meta name="generator" content="semcache report">'
_SHOWN = 100
"""Of the matches, and of the near misses."""
_LONGEST_TEXT = 2000
_BINS = 50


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
        advice=display.costliest(stats.advice),
        made=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        bins=_histogram(stats),
        sampled=len(pairs),
        pairs=[(s, *marked(_shown(s.question), _shown(s.cached_question))) for s in shown],
        share=display.share,
    )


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
