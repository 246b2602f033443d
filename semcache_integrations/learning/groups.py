"""Sorts a fresh answer into the group of entries that share it."""

from collections.abc import Callable, Sequence

from ..stores.base import Store
from ..types import Entry

GROUPS_COMPARED = 2


class Hearing:
    """The verdicts on one fresh answer. Each cached answer is judged once."""

    def __init__(self, ask: Callable[[str, str], bool | None], fresh: str) -> None:
        self._ask = ask
        self._fresh = fresh
        self._verdicts: dict[str, bool | None] = {}

    def same(self, cached: str, *, expected: bool) -> bool | None:
        if cached not in self._verdicts:
            self._verdicts[cached] = self._decide(cached, expected)
        return self._verdicts[cached]

    def _decide(self, cached: str, expected: bool) -> bool | None:
        # A judge that errs more often than the budget allows would otherwise stop all serving,
        # and join strangers. So a surprise is asked again the other way round: best of three.
        first = self._ask(cached, self._fresh)
        if first in (None, expected) or self._ask(self._fresh, cached) != expected:
            return first
        return expected if self._ask(cached, self._fresh) == expected else first


def sort_into_group(
    store: Store, hearing: Hearing, entry_id: int, neighbours: Sequence[Entry], now: float
) -> None:
    """Join the oldest near group with this answer, and bring along neighbours from the others.

    The answer is compared with a group's founder, never with a later member, and only the
    neighbours move. So one wrong verdict misplaces a few entries and spreads no further.
    """
    # The judge may have lagged, and groups changed meanwhile.
    current = {entry.id: entry for entry, _ in store.entries([n.id for n in neighbours], now)}
    groups: dict[int, list[Entry]] = {}
    for entry in (current[n.id] for n in neighbours if n.id in current):
        groups.setdefault(entry.group, []).append(entry)
    nearest = list(groups)[:GROUPS_COMPARED]
    founders = {entry.id: entry for entry, _ in store.entries(nearest, now)}

    def shares_answer(group: int) -> bool | None:
        founder = founders.get(group) or min(groups[group], key=lambda entry: entry.id)
        return hearing.same(founder.text, expected=False)

    if same := sorted(filter(shares_answer, nearest)):
        moving = [entry.id for group in same[1:] for entry in groups[group]]
        for member in (entry_id, *moving):
            store.regroup(member, same[0])
