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
        "1767571200",
        "1767571200000",
        "1.7675712e18",
    ],
)
def test_a_time_is_read_in_any_form_that_leaves_no_doubt(read, time):
    assert read("question,timestamp", f"Why?,{time}")[0].timestamp == 1767571200


@pytest.mark.parametrize("time", ["01/02/2026 10:00", "46027.5", "20260105100000", "nan", ""])
def test_a_doubtful_time_is_an_error_at_its_line(read, time):
    with pytest.raises(FileError, match="line 2: column 'timestamp'"):
        read("question,timestamp", f"Why?,{time}")


def test_times_with_and_without_a_zone_are_not_mixed(read):
    with pytest.raises(FileError, match=r"line 3: .*without a zone, but line 2"):
        read("question,timestamp", "Why?,2026-01-05T10:00Z", "How?,2026-01-05T11:00")


@pytest.mark.parametrize("count", ["1.200", "1.000", '"1,200"', "-1", "many", "inf"])
def test_a_doubtful_count_is_an_error_at_its_line(read, count):
    with pytest.raises(FileError, match="line 2: column 'input_tokens'"):
        read("question,input_tokens", f"Why?,{count}")
