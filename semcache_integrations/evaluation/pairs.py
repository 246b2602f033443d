"""Labelled pairs of questions, from a file or from memory."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import NamedTuple

from ..errors import ConfigurationError
from ..primitives.unicode import nfc
from .errors import FileError
from .spreadsheet import from_cell
from .table import Column, PathArgument, Row, Table, folded, read_table

_STEMS = ("question", "sentence", "text", "prompt", "query", "q")
_LABELS = ("same_answer", "label", "same", "is_duplicate", "duplicate", "is_same", "match")
PAIR_COLUMNS = (
    Column("a", ("question", "a", *(s + end for s in _STEMS for end in ("1", "_a"))), True),
    Column("b", ("cached_question", "b", *(s + end for s in _STEMS for end in ("2", "_b"))), True),
    Column("label", (*_LABELS, "paraphrase", "is_paraphrase"), True),
)
_SAME = {"yes", "y", "true", "t", "same", "duplicate", "paraphrase", "match", "right", "correct"}
_DIFFERENT = {"no", "n", "false", "f", "different", "notduplicate", "nomatch", "wrong", "incorrect"}


class LabelledPair(NamedTuple):
    a: str
    """The question that is asked."""
    b: str
    """The question that is cached."""
    same: bool
    """Whether one answer serves both."""
    line: int = 0


PairSource = PathArgument | Iterable[tuple[str, str, bool] | LabelledPair]


class LabelledPairs(NamedTuple):
    pairs: list[LabelledPair]
    """Those that count as evidence."""
    notes: list[str]
    """On those that don't."""
    exported: bool
    """They were sampled from a live cache, so they passed its rules."""


def read_pairs(source: PairSource, columns: Mapping[str, str] | None = None) -> LabelledPairs:
    if not isinstance(source, str | PathLike):
        given = [_given(number, item) for number, item in enumerate(source, 1)]
        return LabelledPairs(*_distinct(given), exported=False)
    table = read_table(source, PAIR_COLUMNS, columns)
    # Only our own export is escaped, and only it comes with labels still to be filled in.
    exported = folded(table.columns["b"]) == folded("cached_question")
    rows = [row for row in table.rows if row.word("label") or not exported]
    if not rows:
        raise FileError(
            f"{table.path} has no labels yet. In column {table.columns['label']!r}, "
            "write yes where one answer serves both questions, and no where it doesn't."
        )
    text = from_cell if exported and table.delimited else str
    read = ((table.text(r, "a"), table.text(r, "b"), _label(table, r), r.line) for r in rows)
    pairs, notes = _distinct([LabelledPair(text(a), text(b), same, n) for a, b, same, n in read])
    if unlabelled := len(table.rows) - len(rows):
        notes.insert(0, f"Rows with no label yet, left out: {unlabelled:,}.")
    return LabelledPairs(pairs, notes, exported)


def wording(question: str) -> str:
    """What the exact layer compares."""
    return nfc(question).strip()


def _given(number: int, item: tuple[str, str, bool] | LabelledPair) -> LabelledPair:
    match item:
        case (str(a), str(b), same, *_) if same in (True, False):
            return LabelledPair(a, b, bool(same), number)
    raise ConfigurationError(f"Pair {number} must be two questions and then True or False.")


def _label(table: Table, row: Row) -> bool:
    word = folded(row.word("label")).rstrip(".")
    if word in _SAME | _DIFFERENT:
        return word in _SAME
    if row.number("label") in (0, 1):
        return row.number("label") == 1
    raise table.error(row, "label", "Write yes or 1 if one answer serves both, else no or 0.")


def _distinct(pairs: list[LabelledPair]) -> tuple[list[LabelledPair], list[str]]:
    """A repeated pair is no new evidence, and would make a bound look surer than it is."""
    kept: dict[frozenset[str], LabelledPair] = {}
    identical, disputed = 0, []
    for pair in pairs:
        key = frozenset({wording(pair.a), wording(pair.b)})
        if len(key) == 1:
            identical += 1
        elif (first := kept.setdefault(key, pair)).same != pair.same:
            disputed.append(f"{first.line} and {pair.line}")
            kept[key] = first._replace(same=False)
    left_out = {
        "Pairs of identical questions (exact hits)": identical,
        "Repeats of an earlier pair": len(pairs) - identical - len(kept),
    }
    notes = [f"{kind}, left out: {count:,}." for kind, count in left_out.items() if count]
    if disputed:
        where = f"{len(disputed):,} (lines {'; '.join(disputed[:5])})"
        notes.append(f"Pairs labelled both ways, counted as different: {where}.")
    return list(kept.values()), notes
