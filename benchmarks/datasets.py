"""Public data sets, read from their publishers' files. docs/matching.md credits them."""

import csv
import json
import random
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Question(NamedTuple):
    text: str
    label: str
    """Questions with one label have one answer."""


class Pair(NamedTuple):
    stored: str
    asked: str
    same: bool
    kind: str = ""


def replay_order(questions: Iterable[Question], seed: int = 0) -> list[Question]:
    """The distinct texts (trimmed, ignoring case), shuffled."""
    distinct: dict[str, Question] = {}
    for text, label in questions:
        distinct.setdefault(text.strip().lower(), Question(text.strip(), label))
    order = list(distinct.values())
    random.Random(seed).shuffle(order)
    return order


def banking77(path: str | Path) -> list[Question]:
    """train.csv or test.csv, labelled by intent."""
    with Path(path).open(encoding="utf-8", newline="") as file:
        return [Question(row["text"], row["category"]) for row in csv.DictReader(file)]


def advising(path: str | Path) -> list[Question]:
    """advising.json, labelled by the first SQL with the sentence's values filled in."""
    questions = []
    for query in json.loads(Path(path).read_bytes()):
        examples = {variable["name"]: variable["example"] for variable in query["variables"]}
        for sentence in query["sentences"]:
            values = examples | {name: v for name, v in sentence["variables"].items() if v}
            text = _fill(sentence["text"], values)
            # The labels of these disagree between identical questions.
            if len(set(re.findall(r"\b(?:spring|summer|fall|winter)\b", text.lower()))) < 2:
                questions.append(Question(text, _fill(query["sql"][0], values)))
    return questions


def _fill(template: str, values: dict[str, str]) -> str:
    return re.sub(r"\w+", lambda word: values.get(word[0], word[0]), template)


def xquad(path: str | Path) -> list[Question]:
    """One language's file, labelled by the answer's text."""
    return [
        Question(item["question"], item["answers"][0]["text"])
        for article in json.loads(Path(path).read_bytes())["data"]
        for paragraph in article["paragraphs"]
        for item in paragraph["qas"]
    ]


def paws(path: str | Path) -> list[Pair]:
    """PAWS-Wiki's dev.tsv."""
    with Path(path).open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [Pair(row["sentence1"], row["sentence2"], row["label"] == "1") for row in rows]
