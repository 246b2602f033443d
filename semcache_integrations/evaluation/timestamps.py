"""Reads a log's column of times."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from dateutil.parser import parse

from .table import Row, Table

_YEAR_2000, _YEAR_2100 = 946_684_800, 4_102_444_800
_SPREADSHEET_DAYS = (36_526, 73_051)  # The same years, as a spreadsheet counts them.
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d+)")
_ADVICE = "Write 2026-01-31T09:30:00Z or Unix time, or pass --timestamp-column '' to ignore it."


def timestamps(table: Table) -> list[float | None]:
    if "timestamp" not in table.columns:
        return [None] * len(table.rows)
    day_first = _is_day_first(table)
    read = [_timestamp(table, row, day_first) for row in table.rows]
    for row, (_, form) in zip(table.rows, read, strict=True):
        if form != read[0][1]:
            problem = f"That is {form}, but line {table.rows[0].line} has {read[0][1]}."
            raise table.error(row, "timestamp", f"{problem} Write them alike.")
    if all(_SPREADSHEET_DAYS[0] <= seconds <= _SPREADSHEET_DAYS[1] for seconds, _ in read):
        problem = f"That may be a spreadsheet's count of days. {_ADVICE}"
        raise table.error(table.rows[0], "timestamp", problem)
    return [seconds for seconds, _ in read]


def _is_day_first(table: Table) -> bool:
    """One date such as 25/03/2026 settles it for the whole column."""
    dates = [(row, d) for row in table.rows if (d := _DAY_AND_MONTH.search(row.word("timestamp")))]
    day_first, month_first = (any(int(date[at]) > 12 for _, date in dates) for at in (1, 3))
    for row, date in dates:
        year_may_lead = date[2] == "-" and len(date[4]) < 4
        if year_may_lead or (day_first == month_first and int(date[1]) != int(date[3])):
            problem = "The column leaves it ambiguous which number is the day."
            raise table.error(row, "timestamp", f"{problem} {_ADVICE}")
    return day_first


def _timestamp(table: Table, row: Row, day_first: bool) -> tuple[float, str]:
    word, number = row.word("timestamp"), row.number("timestamp")
    for per_second in 1, 1e3, 1e6, 1e9:
        if _YEAR_2000 <= number / per_second < _YEAR_2100:
            return number / per_second, "a time with a zone"
    if 0 <= number < _YEAR_2000 and not re.fullmatch(r"20\d{6}", word):
        return number, "a count of seconds"
    with suppress(ValueError, ArithmeticError):
        moment = parse(
            re.sub(r"(GMT|UTC)(?=[+-])| \(.*", "", word),  # dateutil takes GMT+1 for -01:00.
            default=datetime.min,
            dayfirst=day_first and bool(_DAY_AND_MONTH.search(word)),
            tzinfos=lambda _, offset: offset,
        )
        if 1970 <= moment.year < 2100:
            form = "a time with a zone" if moment.tzinfo else "a time without a zone"
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), form
    raise table.error(row, "timestamp", _ADVICE)
