"""A log of requests, from a file or from memory."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from os import PathLike

from ..errors import ConfigurationError
from .table import Column, PathArgument, Row, Table, read_table

_QUESTIONS = ("question", "text", "prompt", "query", "questions", "input", "message", "utterance")
_TIMES = ("timestamp", "time", "ts", "datetime", "date", "created_at", "@timestamp")
TRAFFIC_COLUMNS = (
    Column("question", _QUESTIONS, required=True),
    Column("label", ("label", "category", "intent", "answer_id")),
    Column("timestamp", _TIMES),
    Column("tenant", ("tenant", "tenant_id")),
    Column("user", ("user", "user_id")),
    Column("model", ("model", "model_name")),
    Column("instructions", ("instructions", "system", "system_prompt")),
    Column("temperature", ("temperature",)),
    Column("answer", ("answer", "response", "completion")),
    Column("input_tokens", ("input_tokens", "prompt_tokens")),
    Column("output_tokens", ("output_tokens", "completion_tokens")),
)
_YEAR_2000, _YEAR_2100 = 946_684_800, 4_102_444_800
_SPREADSHEET_DAYS = (36_526, 73_051)  # The same years, as a spreadsheet counts them.


@dataclass(frozen=True, slots=True)
class LoggedCall:
    """One line of a log."""

    question: str
    label: str = ""
    """Calls with one label have one answer. Empty if unknown."""
    timestamp: float | None = None
    """In seconds."""
    tenant: str = ""
    user: str = ""
    model: str = ""
    instructions: str = ""
    temperature: float | None = None
    answer: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None


TrafficSource = PathArgument | Iterable[str | LoggedCall]


def read_traffic(
    source: TrafficSource, columns: Mapping[str, str] | None = None
) -> tuple[list[LoggedCall], dict[str, str], list[str]]:
    """Return the calls as listed, the heading of each role, and the headings that went unread."""
    if not isinstance(source, str | PathLike):
        return _given(source), {}, []
    table = read_table(source, TRAFFIC_COLUMNS, columns)
    calls = [
        LoggedCall(
            question=table.text(row, "question"),
            label=_label(row),
            timestamp=timestamp,
            tenant=row.word("tenant"),
            user=row.word("user"),
            model=row.word("model"),
            instructions=row.word("instructions"),
            temperature=_number(table, row, "temperature"),
            answer=row.word("answer"),
            input_tokens=_count(table, row, "input_tokens"),
            output_tokens=_count(table, row, "output_tokens"),
        )
        for row, timestamp in zip(table.rows, _timestamps(table), strict=True)
    ]
    unread = [name for name in table.headings if name and name not in table.columns.values()]
    return calls, table.columns, unread


def _given(source: Iterable[str | LoggedCall]) -> list[LoggedCall]:
    calls = [LoggedCall(item) if isinstance(item, str) else item for item in source]
    if not calls or not all(isinstance(call, LoggedCall) for call in calls):
        raise ConfigurationError(
            "Pass a file, or at least one question as a string or a LoggedCall."
        )
    if len({call.timestamp is None for call in calls}) > 1:
        raise ConfigurationError("Give every LoggedCall a timestamp, or none of them.")
    return calls


def as_typed_alike(name: str) -> str:
    """A name without its letter case, its width or a final full stop."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def _label(row: Row) -> str:
    # Data frames write the label 7 as 7.0 once its column has a gap.
    return re.sub(r"^(\d+)\.0$", r"\1", as_typed_alike(row.word("label")))


def _number(table: Table, row: Row, role: str) -> float | None:
    if not row.word(role):
        return None
    with suppress(ValueError):
        if 0 <= (number := float(row.word(role))) < math.inf:
            return number
    raise table.error(row, role, "Write a number of 0 or more, such as 1200 or 0.7.")


def _count(table: Table, row: Row, role: str) -> int | None:
    number = _number(table, row, role)
    if number is None:
        return None
    # 1.200 is a thousand times more in some countries than in others.
    if not number.is_integer() or re.fullmatch(r"\d{1,3}\.\d{3}", row.word(role)):
        raise table.error(row, role, "Write a whole number with no separator, such as 1200.")
    return int(number)


def _timestamps(table: Table) -> list[float | None]:
    if "timestamp" not in table.columns:
        return [None] * len(table.rows)
    read = [_timestamp(table, row) for row in table.rows]
    first_form = read[0][1]
    for row, (_, form) in zip(table.rows, read, strict=True):
        if form != first_form:
            problem = f"That is {form}, but line {table.rows[0].line} has {first_form}."
            raise table.error(row, "timestamp", f"{problem} Write them alike.")
    if all(_SPREADSHEET_DAYS[0] <= seconds <= _SPREADSHEET_DAYS[1] for seconds, _ in read):
        problem = "That may be a spreadsheet's count of days. Format it as 2026-01-31 09:30:00."
        raise table.error(table.rows[0], "timestamp", problem)
    return [seconds for seconds, _ in read]


def _timestamp(table: Table, row: Row) -> tuple[float, str]:
    word = row.word("timestamp")
    with suppress(ValueError):
        if not re.fullmatch(r"20\d{6}", word):
            number = float(word)
            for per_second in 1, 1e3, 1e6, 1e9:
                if _YEAR_2000 <= number / per_second < _YEAR_2100:
                    return number / per_second, "a time with a zone"
            if 0 <= number < _YEAR_2000:
                return number, "a count of seconds"
    with suppress(ValueError):
        # With the year first, slashes leave no doubt about which is the month.
        moment = datetime.fromisoformat(re.sub(r" ?UTC$", "Z", word.upper().replace("/", "-")))
        if 1970 <= moment.year < 2100:
            form = "a time with a zone" if moment.tzinfo else "a time without a zone"
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), form
    advice = "Write 2026-01-31T09:30:00Z or Unix time, or pass --timestamp-column '' to ignore it."
    raise table.error(row, "timestamp", advice)
