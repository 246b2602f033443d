"""A log of requests, from a file or from memory."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike

from ..errors import ConfigurationError
from .table import Column, PathArgument, Row, Table, read_table
from .timestamps import timestamps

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
            temperature=_temperature(table, row),
            answer=row.word("answer"),
            input_tokens=_count(table, row, "input_tokens"),
            output_tokens=_count(table, row, "output_tokens"),
        )
        for row, timestamp in zip(table.rows, timestamps(table), strict=True)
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


def _temperature(table: Table, row: Row) -> float | None:
    if row.word("temperature") and not 0 <= row.number("temperature") < math.inf:
        raise table.error(row, "temperature", "Write a number of 0 or more, such as 0.7.")
    return row.number("temperature") if row.word("temperature") else None


def _count(table: Table, row: Row, role: str) -> int | None:
    word, number = row.word(role), row.number(role)
    if re.fullmatch(r"[1-9]\d{0,2}([\s.,'’]\d{3})+", word):
        # 1.200 is no count unless it is 1200, but 1.000 may be 1 in a column of three decimals.
        if not all(re.fullmatch(r"(\d+[.,]000)?", each.word(role)) for each in table.rows):
            return int(re.sub(r"\D", "", word))
    elif not word or (number >= 0 and number.is_integer()):
        return int(number) if word else None
    raise table.error(row, role, "Write a whole number with no separator, such as 1200.")
