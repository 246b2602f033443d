"""Shows prompts and figures to a person."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from ..telemetry.advice import Advice

T = TypeVar("T")

# Control codes drive a terminal, and the others hide, break or reorder the text around them.
_UNSEEN = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff\U000e0000-\U000e007f]"
)


def visible(text: str, keep: str = "") -> str:
    """Spell out the characters that would act instead of show, apart from those in `keep`."""
    return _UNSEEN.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def one_line(text: str, limit: int = 200) -> str:
    return visible(text if len(text) <= limit else text[: limit - 3] + "...")


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def percent(rate: float | None) -> str:
    if rate is None:
        return "-"
    return f"{rate:.2%}" if 0 < rate < 0.1 else f"{rate:.1%}"


def dollars(amount: float) -> str:
    digits = 4 if 0 < abs(amount) < 0.1 else 2 if abs(amount) < 1000 else 0
    return f"{'-' if amount < 0 else ''}${abs(amount):,.{digits}f}"


def duration(seconds: float) -> str:
    for unit, size, least in ("days", 86400, 2), ("h", 3600, 1), ("min", 60, 2), ("s", 1, 1):
        if abs(seconds) >= size * least:
            return f"{seconds / size:,.1f} {unit}".replace(".0 ", " ")
    return f"{seconds * 1000:.3g} ms" if seconds else "0 s"


def by_count(counts: Mapping[str, int]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))


def counted(counts: Mapping[str, int]) -> str:
    """A total, and then its parts."""
    parts = ", ".join(f"{visible(name)} {count:,}" for name, count in by_count(counts))
    return f"{sum(counts.values()):,}" + (f" ({parts})" if parts else "")


def aligned(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(indent + line for line in lines)


def costliest(advice: Sequence[Advice]) -> Sequence[Advice]:
    """What a line of code would mend, or with none of that, the other causes."""
    return ([each for each in advice if each.fix] or advice)[:5]


def advised(advice: Sequence[Advice], requests: int) -> str:
    rows = []
    for each in costliest(advice):
        cause = f"{each.count:,} ({percent(share(each.count, requests))})", visible(each.cause)
        rows += [cause, ("", f"    {visible(each.fix)}")] if each.fix else [cause]
    return f"What costs the most hits, by requests:\n{aligned(rows, '  ')}" if rows else ""


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def with_progress(items: Sequence[T], unit: str, progress: bool | None) -> Iterable[T]:
    """Draw a bar on stderr. With `progress` None, only if a person is watching."""
    from tqdm import tqdm

    if progress is None:
        progress = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(items, unit=f" {unit}", disable=not progress, leave=False, mininterval=0.5)
