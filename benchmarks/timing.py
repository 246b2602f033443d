"""What the speed benchmarks share."""

import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np

BLOCK = 25
"""The caches take turns in blocks, so that they share any noise, yet each runs warm."""


def timed(function, *args):
    """Return the seconds that a call took, and its result."""
    started = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - started, result


def in_turns(asks, questions):
    """Return, for each function, the seconds and the outcome of each question."""
    results = [[] for _ in asks]
    for start in range(0, len(questions), BLOCK):
        for ask, own in zip(asks, results, strict=True):
            own += [timed(ask, question) for question in questions[start : start + BLOCK]]
    return results


def spread(seconds):
    median, p99 = np.percentile(seconds, [50, 99]) * 1000
    return f"{median:.3g} / {p99:.3g}"


def ratio(ours, theirs):
    return f"{np.median(ours) / np.median(theirs):.2f}x"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


@contextmanager
def one_core_busy():
    spin = "import time\nend = time.time() + 1200\nwhile time.time() < end: pass"
    with subprocess.Popen([sys.executable, "-c", spin]) as spinner:
        try:
            yield
        finally:
            spinner.kill()
