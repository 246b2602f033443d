import pytest

from semcache_integrations.evaluation import FileError, LoggedCall
from semcache_integrations.evaluation.traffic import read_traffic


@pytest.fixture
def read(tmp_path):
    def read(*lines):
        (tmp_path / "log.csv").write_text("\n".join(lines), encoding="utf-8")
        return read_traffic(tmp_path / "log.csv")[0]

    return read


def test_the_format_of_banking77_is_read(read):
    calls = read("text,category", '"\nIs it lost, then?",Lost_parcel')
    assert calls == [LoggedCall("\nIs it lost, then?", label="lost_parcel")]


@pytest.mark.parametrize(
    "time",
    [
        "2026-01-05T00:00:00Z",
        "2026-01-05 05:30:00+0530",
        "2026/01/05 00:00",
        "2026-01-05 00:00:00.000 UTC",
        "20260105",
        "20260105000000",
        "5 Jan 2026",
        "2026-1-5 0:00",
        '"January 5, 2026 12:00 AM"',
        "Mon Jan 05 2026 01:00:00 GMT+0100 (Central European Time)",
        '"1767571200,0"',
        "1767571200",
        "1767571200000",
        "1.7675712e18",
    ],
)
def test_a_time_is_read_in_any_form_that_leaves_no_doubt(read, time):
    assert read("question,timestamp", f"Why?,{time}")[0].timestamp == 1767571200


@pytest.mark.parametrize(
    "time", ["01/02/2026 10:00", "26-03-25", "46027.5", "9:15", "5 May", "nan", ""]
)
def test_a_doubtful_time_is_an_error_at_its_line(read, time):
    with pytest.raises(FileError, match="line 2: column 'timestamp'"):
        read("question,timestamp", f"Why?,{time}")


@pytest.mark.parametrize(
    "times",
    [
        ("3/2/2026 9:15", "3/25/2026 9:15"),
        ("02.03.2026 09:15", "25.03.2026 09:15"),
        ("02/03/26 9:15 AM", "25/03/26 9:15 AM"),
        ("2026-03-02 9:15", "25-03-2026 9:15"),
    ],
)
def test_one_plain_date_settles_the_order_for_its_column(read, times):
    calls = read("question,timestamp", *(f"Why?,{time}" for time in times))
    assert [call.timestamp for call in calls] == [1772442900, 1774430100]


def test_dates_in_both_orders_are_not_mixed(read):
    with pytest.raises(FileError, match="ambiguous which number is the day"):
        read("question,timestamp", "Why?,25/03/2026", "How?,03/26/2026")


def test_numbers_are_read_with_a_decimal_comma_and_grouped_digits(read):
    rows = "Why?;0,7;1.200", "How?;0.7;1,000", "Who?;;12 000", "When?;0;85,0"
    calls = read("question;temperature;input_tokens", *rows)
    assert [call.temperature for call in calls] == [0.7, 0.7, None, 0]
    assert [call.input_tokens for call in calls] == [1200, 1000, 12_000, 85]


def test_times_with_and_without_a_zone_are_not_mixed(read):
    with pytest.raises(FileError, match=r"line 3: .*without a zone, but line 2"):
        read("question,timestamp", "Why?,2026-01-05T10:00Z", "How?,2026-01-05T11:00")


@pytest.mark.parametrize("count", ["1.2", "1.000", '"1,000"', "-1", "many", "inf"])
def test_a_doubtful_count_is_an_error_at_its_line(read, count):
    with pytest.raises(FileError, match="line 2: column 'input_tokens'"):
        read("question,input_tokens", f"Why?,{count}")
