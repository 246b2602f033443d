"""The one reader of CSV, TSV and JSON Lines: it finds the wanted columns and keeps line numbers."""

import ast
import csv
import io
import json
import re
import reprlib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from ..primitives.unicode import nfc
from .errors import FileError

PathArgument = str | PathLike[str]
_Records = tuple[int, list[str], list[tuple[int, dict[str, Any]]]]
"""The header's line, its headings, and each record with its line."""

_SEPARATORS = "\t,;|"
_NO_SEPARATOR = "\uffff"
_HEADER_WITHIN = 30
_DEEPEST = 8
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_CODE_FENCE = re.compile(r"```\w*([\r\n].*[\r\n])```", re.S)
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]]*")


class Column(NamedTuple):
    role: str
    """What it holds. The flag that chooses it is `--ROLE-column`."""
    names: tuple[str, ...]
    """The headings that it is known by. The first wins over the others."""
    required: bool = False
    paths: tuple[str, ...] = ()
    """Where traces keep it, perhaps as a list or an object. A row's first that is filled counts."""

    @property
    def flag(self) -> str:
        return f"--{self.role.replace('_', '-')}-column"


class Row(NamedTuple):
    line: int
    cells: dict[str, Any]
    """By role, as written."""
    fields: dict[str, Any]
    """All that it has, by heading. What is nested is there too, as in `request.model`."""

    def word(self, role: str) -> str:
        """A cell that holds a name, a number or a label. Empty if the column is absent."""
        cell = str(self.cells.get(role, "")).strip()
        # Langfuse's CSV has each cell as JSON, so a word comes in quotes of its own.
        return nfc(str(decoded(cell)) if cell[:1] == '"' else cell)

    def number(self, role: str) -> float:
        """With a decimal point or comma. NaN if it is no number."""
        with suppress(ValueError):
            return float(as_typed_alike(self.word(role)).replace(",", "."))
        return float("nan")


@dataclass(frozen=True, slots=True)
class Table:
    path: Path
    columns: dict[str, str]
    """The heading that was found for each role."""
    unread: tuple[str, ...]
    """The other headings."""
    rows: list[Row]
    delimited: bool

    def text(self, row: Row, role: str) -> str:
        """A cell that holds a question, which no row may be without."""
        if not (text := str(row.cells[role])).strip():
            raise self.error(row, role, "Fill it in, or delete the row.")
        return text

    def error(self, row: Row, role: str, problem: str) -> FileError:
        value = row.word(role)
        found = f"holds {reprlib.repr(value)}" if value else "is empty"
        return _at(self.path, row.line, f"column {self.columns[role]!r} {found}. {problem}")


def read_table(
    file: PathArgument, wanted: Sequence[Column], chosen: Mapping[str, str] | None = None
) -> Table:
    """Read the `wanted` columns. `chosen` gives a role's heading, or "" to leave the role out."""
    path = Path(file)
    wanted = _as_chosen(wanted, chosen or {})
    text = _text(path)
    if fenced := _CODE_FENCE.fullmatch(text.rstrip()):
        text = fenced[1]
    if not text.strip():
        raise FileError(f"{path} is empty.")
    is_json = path.suffix.lower() in _JSON_SUFFIXES or _JSON_START.match(text)
    line, headings, records = _json(path, text) if is_json else _delimited(path, text, wanted)
    if not records:
        raise FileError(f"{path} has no rows of data.")
    rows = [Row(at, {}, dict(_flattened(record.items()))) for at, record in records]
    keys = dict.fromkeys(key for row in rows for key in row.fields)
    keys_of = _locate(
        path, line, [*headings, *(key for key in keys if key not in headings)], wanted
    )
    for row, column in product(rows, [column for column in wanted if column.role in keys_of]):
        values = map(row.fields.get, keys_of[column.role])
        row.cells[column.role] = value = next((v for v in values if v not in (None, "")), "")
        if isinstance(value, list | dict) and not column.paths:
            key = keys_of[column.role][0]
            raise _at(path, row.line, f"{key!r} holds a list or an object, where text belongs.")
    found = {role: keys[0] for role, keys in keys_of.items()}
    read = {"", *(key.partition(".")[0] for key in found.values())}
    unread = tuple(key for key in keys if key not in read and "." not in key)
    return Table(path, found, unread, rows, delimited=not is_json)


def decoded(value: Any) -> Any:
    """What a text holds, if it is JSON or a data frame's print of it. Otherwise the text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{", '"')):
        for load in json.loads, ast.literal_eval:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(held := load(value), str | list | dict):
                    return decoded(held)
    return value


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """A heading without what typists vary: case, width, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())


def as_typed_alike(name: str) -> str:
    """A value without its letter case, its width or a final full stop."""
    return unicodedata.normalize("NFKC", name).casefold().strip().removesuffix(".")


def _at(path: Path, line: int, problem: str) -> FileError:
    return FileError(f"{path}, line {line}: {problem}")


def _text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise FileError(f"Can't read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = 'this is not UTF-8 text. Save the file as "CSV UTF-8" or as JSON Lines.'
        raise _at(path, line, problem) from None


def _as_chosen(wanted: Sequence[Column], chosen: Mapping[str, str]) -> list[Column]:
    roles = [column.role for column in wanted]
    if unknown := chosen.keys() - roles:
        raise FileError(f"There is no column role {min(unknown)!r}. Use: {', '.join(roles)}.")
    taken = [folded(name) for name in chosen.values() if name]
    if len(set(taken)) < len(taken):
        raise FileError("One column was chosen for two roles. Give each its own.")
    columns = []
    for role, names, required, paths in wanted:
        if chosen.get(role):
            columns.append(Column(role, (chosen[role],), True, paths and (chosen[role],)))
        elif role not in chosen or required:
            free = (tuple(n for n in each if folded(n) not in taken) for each in (names, paths))
            columns.append(Column(role, next(free), required, next(free)))
    return columns


def _matches(column: Column, headings: Sequence[str]) -> list[str]:
    for names in column.names[:1], column.paths, column.names:
        if found := [h for name in names for h in headings if folded(h) == folded(name)]:
            return found
    return []


def _locate(
    path: Path, line: int, headings: Sequence[str], wanted: Sequence[Column]
) -> dict[str, list[str]]:
    located = {}
    for column in wanted:
        found = _matches(column, headings)
        if len(found) > 1 and folded(found[0]) in map(folded, column.names):
            rivals = " and ".join(map(repr, found))
            advice = f"Choose one with {column.flag}, or rename the others."
            raise _at(path, line, f"{rivals} could each be the {column.role} column. {advice}")
        if found:
            located[column.role] = found
        elif column.required:
            listed = ", ".join(repr(heading[:40]) for heading in headings[:20])
            names = " or ".join(map(repr, column.names[:3]))
            advice = f"Give it a heading such as {names}, or name it with {column.flag}."
            raise _at(path, line, f"the column {column.role!r} is not among {listed}. {advice}")
    return located


def _delimited(path: Path, text: str, wanted: Sequence[Column]) -> _Records:
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    lines = io.StringIO(text, newline="").readlines()
    start, separator, headings = _header(lines, wanted)
    records = [
        (line, cells)
        for line, cells in _records(path, lines, start + 1, separator, len(headings))
        # Files that were joined end to end repeat their header.
        if "".join(cells).strip() and [cell.strip('\ufeff "') for cell in cells] != headings
    ]
    least = max((headings.index(h) for c in wanted for h in _matches(c, headings)), default=0)
    # A spare separator at the end of every row is a habit. On one row, its cells may have shifted.
    widest = max(len(headings), min((len(cells) for _, cells in records), default=0))
    for line, cells in records:
        if "".join(cells[len(headings) :]).strip() or not least < len(cells) <= widest:
            problem = f"the header has {len(headings)} fields, and this row has {len(cells)}."
            advice = f"A text that holds {separator!r} or a line break needs double quotes."
            raise _at(path, line, f"{problem} {advice}")
    return start + 1, headings, [(n, dict(zip(headings, c, strict=False))) for n, c in records]


def _header(lines: Sequence[str], wanted: Sequence[Column]) -> tuple[int, str, list[str]]:
    """Find the header below any title, and the separator, by the headings that they give."""
    readings = [
        (at, separator, [cell.strip() for cell in _split(line, separator)])
        for at, line in enumerate(lines[:_HEADER_WITHIN])
        for separator in _SEPARATORS
    ]

    def fitness(reading: tuple[int, str, list[str]]) -> tuple[int, bool, int, int]:
        at, separator, headings = reading
        found = [column for column in wanted if _matches(column, headings)]
        filled = sum(map(bool, headings))
        if not found:
            return 0, False, filled, -at  # The widest line is the one to show in the error.
        # A title may be a heading's word too, and so may a question's first word before a comma.
        below = [separator in line for line in lines[at + 1 : at + _HEADER_WITHIN] if line.strip()]
        heads_a_table = filled > 1 and 2 * sum(below) > len(below)
        return sum(column.required for column in found), True, heads_a_table, -at

    at, separator, headings = max(readings, key=fitness)
    return at, separator if len(headings) > 1 else _NO_SEPARATOR, headings


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _records(
    path: Path, lines: Sequence[str], start: int, separator: str, width: int
) -> list[tuple[int, list[str]]]:
    body = lines[start:]
    # Much TSV has no quoting: each line is a row, and a quotation mark is part of its text.
    may_be_plain = separator == "\t" and all(
        line.count("\t") == width - 1 for line in body if line.strip()
    )
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    records, swallowing, number = [], None, start + 1
    try:
        for cells in reader:
            records.append((number, cells))
            if may_be_plain and start + reader.line_num > number:
                swallowing = swallowing or number
            number = start + reader.line_num + 1
    except csv.Error:
        if may_be_plain:
            return list(enumerate((line.rstrip("\r\n").split("\t") for line in body), start + 1))
        problem = 'a quoted text does not end at a closing quote. Inside quotes, write " as "".'
        raise _at(path, number, problem) from None
    if swallowing:
        problem = "this quotation mark could be text, or open a text of several lines."
        raise _at(path, swallowing, f"{problem} Remove it, or save the file as CSV.")
    return records


def _json(path: Path, text: str) -> _Records:
    """Read objects one after another, so that an array or an indented file does as well."""
    decode = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode
    records, line, counted, at = [], 1, 0, 0
    while (gap := _BETWEEN_RECORDS.match(text, at)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            record, at = decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "Nested too deeply"
            raise _at(path, line, f"this record is not valid JSON ({cause}).") from None
        if not isinstance(record, dict):
            raise _at(path, line, 'a record must be a JSON object, such as {"question": "..."}.')
        records.append((line, record))
    return records[0][0] if records else 1, [], records


def _flattened(items: Iterable[tuple[str, Any]], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in items:
        yield f"{prefix}{key}", value
        if isinstance(inner := decoded(value), dict) and prefix.count(".") < _DEEPEST:
            yield from _flattened(inner.items(), f"{prefix}{key}.")
