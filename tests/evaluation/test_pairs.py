import pytest

from semcache_integrations.evaluation import FileError
from semcache_integrations.evaluation.pairs import LabelledPair, read_pairs


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "pairs.csv").write_text(content, encoding="utf-8")
        return read_pairs(tmp_path / "pairs.csv")[:2]

    return read


def test_the_format_of_paws_is_read(read):
    pairs, _ = read("id\tsentence1\tsentence2\tlabel\n1\tOne , `` two '' .\tTwo , one .\t0\n")
    assert pairs == [LabelledPair("One , `` two '' .", "Two , one .", False, 2)]


@pytest.mark.parametrize(
    ("same", "different"), [("1", "0"), ("1.0", "0.0"), (" Yes", "NO."), ("TRUE", "false")]
)
def test_labels_are_read_as_people_write_them(read, same, different):
    pairs, _ = read(f"a,b,label\nw,x,{same}\ny,z,{different}\n")
    assert [pair.same for pair in pairs] == [True, False]


@pytest.mark.parametrize("label", ["maybe", "2", "0.5", "-1", "nan", ""])
def test_an_unreadable_label_is_an_error_at_its_line(read, label):
    with pytest.raises(FileError, match="line 3: column 'label'"):
        read(f"a,b,label\nw,x,1\ny,z,{label}\n")


def test_a_missing_question_is_an_error_at_its_line(read):
    with pytest.raises(FileError, match="line 2: column 'b' is empty"):
        read("a,b,label\nw,,1\n")


def test_an_export_may_be_labelled_in_part_but_not_at_all(read):
    pairs, notes = read("same_answer,question,cached_question\nyes,w,x\n,y,z\n")
    assert (len(pairs), notes) == (1, ["Rows with no label yet, left out: 1."])
    with pytest.raises(FileError, match="no labels yet"):
        read("same_answer,question,cached_question\n,y,z\n")


def test_only_an_exports_apostrophes_are_removed(read):
    assert read("a,b,label\n'=1,x,1\n")[0][0].a == "'=1"
    assert read("question,cached_question,same_answer\n'=1,x,1\n")[0][0].a == "=1"


def test_repeats_and_exact_hits_are_no_evidence():
    pairs, notes, _ = read_pairs([("w", "x", True), ("x ", "w", True), ("y", " y", True)])
    assert pairs == [LabelledPair("w", "x", True, 1)]
    assert len(notes) == 2


def test_a_pair_labelled_both_ways_counts_as_different():
    pairs, notes, _ = read_pairs([("w", "x", True), ("w", "x", False), ("w", "x", True)])
    assert [pair.same for pair in pairs] == [False]
    assert "lines 1 and 2" in notes[-1]
