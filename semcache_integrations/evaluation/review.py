"""Reads a store's figures and sample, with no model, and exports the sample for labelling."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import inf
from pathlib import Path

from ..cache import SemanticCache
from ..primitives.digest import digest
from ..stores import open_store
from ..telemetry.samples import KEPT, Sample
from .errors import FileError
from .outputs import check_output, write_output
from .spreadsheet import as_cell
from .table import PathArgument

CacheOrStore = SemanticCache | PathArgument

# No fresh answer: only a hit has one, so it would give the verdict away.
_HEADINGS = ("same_answer", "question", "cached_question", "cached_answer")


@contextmanager
def opened(store: CacheOrStore) -> Iterator[SemanticCache]:
    """Open an existing store so that nothing is created, loaded or evicted."""
    if isinstance(store, SemanticCache):
        store.drain()
        yield store
    else:
        with SemanticCache(open_store(store, create=False), max_entries=None) as cache:
            yield cache


def distinct(samples: Sequence[Sample]) -> list[Sample]:
    """One sample for each pair of questions: one that the judge faulted, or else the newest."""
    ranked = sorted(samples, key=lambda sample: (sample.agreed is False, sample.at))
    return list({(s.question, s.cached_question): s for s in ranked}.values())


def check_export_path(path: PathArgument) -> Path:
    if Path(path).suffix.lower() not in (".csv", ".tsv", ".jsonl"):
        raise FileError(f"Can't export to {path}. End its name in .csv, .tsv or .jsonl.")
    return check_output(path)


def export_samples(store: CacheOrStore, path: PathArgument) -> int:
    """Write the sampled pairs to a new file, to be labelled for `calibrate`. Return how many.

    The order is random and the cache's verdicts are left out, so that the labels of any first part
    are a fair sample, and nothing sways them.
    """
    file = check_export_path(path)
    with opened(store) as cache:
        samples = distinct(_same_period(cache.samples()))
    samples = [sample for sample in samples if sample.question != sample.cached_question]
    samples.sort(key=lambda sample: digest(sample.question, sample.cached_question))
    rows = [("", s.question, s.cached_question, s.cached_answer) for s in samples]
    text = io.StringIO()
    if file.suffix.lower() == ".jsonl":
        for row in rows:
            print(json.dumps(dict(zip(_HEADINGS, row, strict=True)), ensure_ascii=False), file=text)
    else:
        text.write("\ufeff")  # Without this mark, Excel reads UTF-8 as a legacy encoding.
        separator = "\t" if file.suffix.lower() == ".tsv" else ","
        writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL)
        writer.writerows([_HEADINGS, *(map(as_cell, row) for row in rows)])
    write_output(file, text.getvalue().encode("utf-8", "backslashreplace"))
    return len(rows)


def _same_period(samples: Sequence[Sample]) -> list[Sample]:
    """Keep hits and near misses in their true proportion.

    The store keeps the newest of each outcome, so the rarer kind reaches further back. With too
    few near misses among the hits, a looser setting would look safer than it is.
    """
    times = defaultdict(list)
    for sample in samples:
        times[sample.outcome].append(sample.at)
    # An outcome that has filled up stays nearly full, less what went with its entries.
    start = max((min(each) for each in times.values() if len(each) > KEPT * 0.8), default=-inf)
    return [sample for sample in samples if sample.at >= start]
