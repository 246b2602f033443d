"""A log of requests, from a file or from memory."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

from ..adapters.conversation import Turn, question_turn
from ..errors import ConfigurationError
from ..scope import role as role_of
from .messages import turns_in
from .table import Column, PathArgument, Row, Table, as_typed_alike, decoded, folded, read_table
from .timestamps import timestamps

# Where gateways, LangSmith and Langfuse keep a call's arguments.
_BAGS = ("inputs.", "input.", "request.", "body.", "extra.invocation_params.", "modelParameters.")
_SETTINGS = (
    "tools", "functions", "tool_choice", "response_format", "text.format", "max_tokens", "top_p",
    "max_completion_tokens", "max_output_tokens", "stop", "seed", "n", "reasoning_effort",
    "thinking", "previous_response_id", "conversation", "context", "history", "chat_history",
)  # fmt: skip
_METADATA = re.compile(r"(?:\w+\.)?metadata\.([^.]+)")
_BROKEN_MESSAGES = re.compile(r"""[\[\s"]{0,9}\{\W{1,20}(role|content|messages|lc)\\?["']""")


def _argument(*names: str) -> tuple[str, ...]:
    return tuple(bag + name for bag in _BAGS for name in names)


def _usage(side: str, other_name: str) -> Column:
    names = f"{side}_tokens", f"{other_name}_tokens"
    bags = "usage", "response.usage", "outputs.usage_metadata", "extra.metadata.usage_metadata"
    paths = [f"{bag}.{name}" for bag in (*bags, "usageDetails") for name in (*names, side)]
    return Column(names[0], names, paths=(*paths, f"{side}Usage"))


_QUESTIONS = ("question", "text", "prompt", "query", "questions", "input", "message", "utterance")
_TIMES = ("timestamp", "time", "ts", "datetime", "date", "created_at", "@timestamp", "created")
_MODELS = (*_argument("model"), "extra.metadata.ls_model_name", "providedModelName")
_SYSTEM = _argument("system", "instructions")
TRAFFIC_COLUMNS = (
    Column("question", _QUESTIONS, True, ("messages", "inputs", *_argument("messages"))),
    Column("label", ("label", "category", "intent", "answer_id")),
    Column("timestamp", _TIMES, paths=("start_time",)),
    Column("tenant", ("tenant",), paths=("tenant_id", "org_id", "organization_id", "workspace_id")),
    Column("user", ("user", "user_id"), paths=_argument("user")),
    Column("model", ("model", "model_name"), paths=_MODELS),
    Column("instructions", ("instructions", "system", "system_prompt"), paths=_SYSTEM),
    Column("temperature", ("temperature",), paths=_argument("temperature")),
    Column("answer", ("answer", "response", "completion"), paths=("outputs", "output", "choices")),
    _usage("input", "prompt"),
    _usage("output", "completion"),
    Column("kind", ("run_type", "type")),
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
    answer: Any = ""
    """Its text, or the reply as it was logged. Empty if unknown, and None if the call failed."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    turns: Sequence[Turn] = ()
    """The whole prompt, if the log has more of it than the question."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    metadata: Mapping[str, Any] = field(default_factory=dict)


TrafficSource = PathArgument | Iterable[str | LoggedCall]


def read_traffic(
    source: TrafficSource, columns: Mapping[str, str] | None = None
) -> tuple[list[LoggedCall], Table | None]:
    """Return the calls as listed, and the table that they came from."""
    if not isinstance(source, str | PathLike):
        calls = [LoggedCall(item) if isinstance(item, str) else item for item in source]
        if not calls or not all(isinstance(call, LoggedCall) for call in calls):
            raise ConfigurationError("Pass a file, or at least one question or LoggedCall.")
        if len({call.timestamp is None for call in calls}) > 1:
            raise ConfigurationError("Give every LoggedCall a timestamp, or none of them.")
        return calls, None
    whole = read_table(source, TRAFFIC_COLUMNS, columns)
    # A trace also has a row for each chain, retriever and tool around its model calls.
    traced = [row for row in whole.rows if _is_model_call(row) and decoded(row.cells["question"])]
    table = replace(whole, rows=traced or whole.rows)
    rows = zip(table.rows, timestamps(table), strict=True)
    return [_call(table, row, time, columns or {}) for row, time in rows], whole


def _call(table: Table, row: Row, timestamp: float | None, chosen: Mapping[str, str]) -> LoggedCall:
    logged, answer = _turns(table, row), decoded(row.cells.get("answer", ""))
    turns = [turn for turn in logged if turn.role != "tools"]
    paths = ((name, bag + name) for bag in ("", *_BAGS) for name in _SETTINGS if turns)
    settings = {"tools": [turn.rest for turn in logged if turn.role == "tools"]} if turns else {}
    settings |= {name: value for name, at in paths if (value := decoded(row.fields.get(at)))}
    if len(turns) > 1 and turns[-1].role == "assistant" and not answer:
        answer = turns.pop()
    if decoded(row.fields.get("error")) or decoded(row.fields.get("level")) == "ERROR":
        answer = None
    named = ((_METADATA.fullmatch(key), value) for key, value in row.fields.items() if value)
    return LoggedCall(
        question=turns[question_turn(turns)].text if turns else table.text(row, "question"),
        # Data frames write the label 7 as 7.0 once its column has a gap.
        label=re.sub(r"^(\d+)[.,]0$", r"\1", as_typed_alike(row.word("label"))),
        timestamp=timestamp,
        tenant=row.word("tenant"),
        user=row.word("user"),
        model=row.word("model"),
        instructions=row.word("instructions"),
        temperature=_temperature(table, row),
        answer=answer,
        input_tokens=_count(table, row, "input_tokens"),
        output_tokens=_count(table, row, "output_tokens"),
        turns=tuple(turns),
        settings=settings,
        metadata={n[1]: value for n, value in named if n and role_of(n[1]) not in chosen},
    )


def _is_model_call(row: Row) -> bool:
    return as_typed_alike(row.word("kind")) in ("llm", "chat_model", "generation")


def _turns(table: Table, row: Row) -> list[Turn]:
    """Empty for a bare question, which may itself be JSON."""
    cell, heading = row.cells["question"], table.columns["question"]
    if isinstance(cell, str) and folded(heading) in ("question", "text", "query"):
        return []
    if isinstance(value := decoded(cell), str) and not _BROKEN_MESSAGES.match(value):
        return [Turn("user", value)] if _is_model_call(row) else []
    if not isinstance(value, str) and (turns := turns_in(value, "user")):
        return turns
    advice = "Was it cut short? Or name the question's field, as in --question-column input.topic."
    raise table.error(row, "question", f"That is no list of messages. {advice}")


def _temperature(table: Table, row: Row) -> float | None:
    if row.word("temperature") and not 0 <= row.number("temperature") < math.inf:
        raise table.error(row, "temperature", "Write a number of 0 or more, such as 0.7.")
    # Langfuse's wrapper of OpenAI writes 1, beside the other defaults, where the app set none.
    is_default = row.number("temperature") == 1 and "modelParameters.top_p" in row.fields
    return row.number("temperature") if row.word("temperature") and not is_default else None


def _count(table: Table, row: Row, role: str) -> int | None:
    word, number = row.word(role), row.number(role)
    if re.fullmatch(r"[1-9]\d{0,2}([\s.,'’]\d{3})+", word):
        # 1.200 is no count unless it is 1200, but 1.000 may be 1 in a column of three decimals.
        if not all(re.fullmatch(r"(\d+[.,]000)?", each.word(role)) for each in table.rows):
            return int(re.sub(r"\D", "", word))
    elif not word or (number >= 0 and number.is_integer()):
        return int(number) if word else None
    raise table.error(row, role, "Write a whole number with no separator, such as 1200.")
