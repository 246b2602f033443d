"""Names whatever in a log could make its replay differ from live traffic."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from ..adapters.question import may_hold_context
from .display import duration, one_line, share
from .pairs import wording
from .table import as_typed_alike
from .traffic import LoggedCall


def caveats(
    listed: list[LoggedCall], calls: list[LoggedCall], span: float, ttl: float | None, rows: int
) -> Iterator[str]:
    """`listed` is in the log's order, and `calls` in the replay's."""
    if rows > len(calls):
        yield f"{rows - len(calls):,} of the {rows:,} rows hold no model call, and were left out."
    if sum(bool(call.turns) and may_hold_context(call.question) for call in calls) > len(calls) / 4:
        yield (
            "Many prompts hold more than a question, and were matched exactly. "
            "An adapter sees the template's variables, so live traffic will hit more."
        )
    if calls[0].timestamp is None:
        if ttl is not None:
            yield "The log has no timestamps, so nothing expired. A TTL will lower the hit rate."
        if _looks_sorted(calls):
            yield "The log looks sorted by label or text, as live traffic isn't. Try --shuffle."
    else:
        expiry = "never expired" if ttl is None else f"expired after {duration(ttl)}"
        yield f"The log spans {duration(span)}, and answers {expiry}."
        if ttl is not None and span < ttl:
            yield "That is less than one TTL, so the hit rate may not have settled."
        if listed != calls:
            yield "The rows were not in time order, and were sorted."
    questions = Counter(wording(call.question) for call in calls)
    most = max(questions.values())
    if most == 1:
        yield "No question repeats. If repeats were removed, live traffic will hit more."
    elif most >= 10 and most > len(calls) / 10:
        yield f"One question makes up {most / len(calls):.0%} of the log. Is it a health check?"
    for role in "tenant", "user", "model", "instructions":
        if len(values := sorted({getattr(call, role) for call in calls})) > 1:
            yield (
                f"No answer was shared between the {len(values):,} values of {role}. "
                f"To ignore that column, pass --{role}-column ''."
            )
        spellings = {as_typed_alike(value): value for value in values}
        if odd := next((v for v in values if spellings[as_typed_alike(v)] != v), None):
            twins = f"{one_line(odd, 40)!r} and {one_line(spellings[as_typed_alike(odd)], 40)!r}"
            yield f"As in a live cache, {twins} are two values of {role}. Is one a typing slip?"


def _looks_sorted(calls: Sequence[LoggedCall]) -> bool:
    if len(calls) < 20:
        return False
    texts = [call.question.casefold() for call in calls]
    rising = Counter(a < b for a, b in pairwise(texts) if a != b)
    labels = [call.label for call in calls if call.label]
    grouped = 1 < len(list(groupby(labels))) == len(set(labels)) <= len(labels) / 2
    return grouped or (share(max(rising.values(), default=0), rising.total()) or 0) > 0.95
