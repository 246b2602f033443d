import csv
import json
import random

import pytest

from semcache_integrations.evaluation import FileError
from semcache_integrations.evaluation.table import Column, read_table

WANTED = [Column("question", ("question", "text", "prompt"), True), Column("label", ("label",))]
CLEAN = [("Café, or tea?", "drinks"), ("Why?", "other")]


@pytest.fixture
def read(tmp_path):
    def read(content, name="log.csv", **chosen):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [tuple(row.cells.values()) for row in read_table(path, WANTED, chosen).rows]

    return read


@pytest.mark.parametrize(
    "content",
    [
        'question,label\n"Café, or tea?",drinks\nWhy?,other\n',
        '\ufeffquestion,label\r\n"Café, or tea?",drinks\r\nWhy?,other',
        'question,label\r"Café, or tea?",drinks\rWhy?,other\r',
        "Question ;LABEL\nCafé, or tea?;drinks\n;\n  \nWhy?;other\n;\n",
        "```csv\ntext;label\nCafé, or tea?;drinks\nWhy?;other\n```\n",
        "text|label\nCafé, or tea?|drinks|\nWhy?|other|\n",
        '"text","label"\n"Café, or tea?",drinks\n\ufeff"text","label"\nWhy?,other\n',
        "sep=;\ntext;label\nCafé, or tea?;drinks\nWhy?;other\n",
        "id\tlabel\tprompt\t\n1\tdrinks\tCafé, or tea?\t\n2\tother\tWhy?\t\n",
        '"text"\t"label"\n"Café, or tea?"\t"drinks"\n"Why?"\t"other"\n',
        'Question\n\nExported:,Monday\ntext, label\n"Café, or tea?", drinks\nWhy?, other\n',
        'text,label\n"Café, or tea?",drinks\n\ufefftext,label\nWhy?,other\n',
        '{"text": "Café, or tea?", "label": "drinks"}\n \n{"label": "other", "text": "Why?"}',
        json.dumps([{"text": text, "label": label} for text, label in CLEAN], indent=2),
    ],
)
def test_a_file_reads_alike_however_it_was_saved(read, content):
    assert read(content) == CLEAN


def test_a_single_column_needs_no_quotes_around_commas(read):
    assert read('question\nText, or not?\n"Why, then?"\nHow?\n') == [
        ("Text, or not?",),
        ("Why, then?",),
        ("How?",),
    ]


def test_a_quotation_mark_in_plain_tsv_swallows_no_row(read):
    rows = read('text\tlabel\n"Tea means what?\ta\nIs it 5"\tb\n"Tea" or not?\tc\n', "log.tsv")
    assert rows == [('"Tea means what?', "a"), ('Is it 5"', "b"), ('"Tea" or not?', "c")]


def test_a_value_that_looks_like_a_heading_is_data(read):
    assert read("text,kind\nquestion,label\n") == [("question",)]


def test_a_column_can_be_chosen_nested_or_ignored(read):
    record = '{"request": {"body": "Why?"}, "text": "no", "label": 7}'
    assert read(record, question="request.body") == [("Why?", "7")]
    assert read(record, label="") == [("no",)]


def test_a_text_longer_than_the_csv_modules_limit_is_read(read):
    assert read(f"text,label\n{'x' * 200_000},a\n") == [("x" * 200_000, "a")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("text,label\n", "no rows"),
        (
            "name,kind\nx,y\n",
            "line 1: the column 'question' is not among 'name', 'kind'.*--question-col",
        ),
        ("text,prompt\nx,y\n", "line 1: 'text' and 'prompt' could each be"),
        ('text,label\n"two\nlines",a\nTea, or not,b\n', "line 4: the header has 2 .* has 3"),
        ("text,label\nx,a\nTea, or not,\n", "line 3: the header has 2 .* has 3"),
        ("text,label\nx,a\ny\n", "line 3: the header has 2 .* has 1"),
        ('text,label\nx,a\n"never closed,b\ny,c\n', "line 3: a quoted text does not end"),
        ("text,label\nx,a\ncafé,b\n".encode("cp1252"), "line 3: this is not UTF-8"),
        ('text\tlabel\n"Tea?\ta\nIs it 5"\tb\n', "line 2: this quotation mark could be text"),
        ('{"text": "x"}\n{"text": \n', "line 2: this record is not valid JSON"),
        ('{"text": "x"}\n\n"y"\n', "line 3: a record must be a JSON object"),
        ('{"text": "x"}\n{"text": ["y"]}\n', "line 2: 'text' holds a list"),
        ('{"text": ' + "[" * 100_000, "line 1: .*Nested too deeply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_error_names_the_line_and_the_cause(read, content, message):
    with pytest.raises(FileError, match=message):
        read(content)


@pytest.mark.parametrize("separator", ",;\t|")
def test_whatever_the_csv_module_writes_comes_back(tmp_path, separator):
    pick, path = random.Random(0), tmp_path / "log.csv"
    for _ in range(100):
        rows = [
            tuple("x" + "".join(pick.choices("é ,;|\t\"'\r\n\\", k=4)) for _ in "ql")
            for _ in range(pick.randint(1, 3))
        ]
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=separator).writerows([("text", "label"), *rows])
        try:
            assert [tuple(row.cells.values()) for row in read_table(path, WANTED).rows] == rows
        except FileError as error:
            assert separator == "\t" and "could be text" in str(error)
