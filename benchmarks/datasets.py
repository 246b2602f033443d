"""Labelled questions: the project's own, and public sets as their publishers give them."""

import csv
import json
import random
import re
import tomllib
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

FAMILIES = Path(__file__).parents[1] / "training" / "families"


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


def clinc(path: Path, split: str) -> list[tuple[str, str, str]]:
    """Each question of CLINC150, its intent, and the kind that the project gives that intent."""
    intents = tomllib.loads(Path(__file__).with_name("clinc150_intents.toml").read_text())
    kind_of = {intent: kind for kind, names in intents.items() for intent in names}
    return [(text, name, kind_of[name]) for text, name in json.loads(path.read_bytes())[split]]


def paws(path: str | Path) -> list[Pair]:
    """PAWS-Wiki's dev.tsv."""
    with Path(path).open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [Pair(row["sentence1"], row["sentence2"], row["label"] == "1") for row in rows]


def paws_part(path: str | Path, part: str) -> list[Pair]:
    """Rows that share a sentence, in any order of its words, stay in one part."""
    pairs = paws(path)
    bags = [[" ".join(sorted(text.lower().split())) for text in pair[:2]] for pair in pairs]
    parents: dict[str, str] = {}

    def root(bag: str) -> str:
        while parents.setdefault(bag, bag) != bag:
            bag = parents[bag]
        return bag

    for a, b in bags:
        low, high = sorted((root(a), root(b)))
        parents[high] = low
    return [pair for pair, (a, _) in zip(pairs, bags, strict=True) if part_of(root(a)) == part]


def part_of(name: str) -> str:
    """Of ten names, seven are for training, one for tuning, and two for reporting alone."""
    return {0: "test", 1: "test", 2: "dev"}.get(zlib.crc32(name.encode()) % 10, "train")


def spider(path: str | Path, part: str) -> list[list[Question]]:
    """Spider's own wordings in train_spider.json, for each database, labelled by their SQL."""
    databases = defaultdict(list)
    for row in json.loads(Path(path).read_bytes()):
        sql = "".join(row["query"].lower().replace('"', "'").split()).rstrip(";")
        databases[row["db_id"]].append(Question(row["SpiderQuestion"], sql))
    return [replay_order(each) for name, each in databases.items() if part_of(name) == part]


def families(part: str) -> list[list[Question]]:
    """The project's own questions, for each domain, labelled by their line."""
    return [
        [
            Question(text.strip(), f"{path.stem}:{number}")
            for number, line in enumerate(path.read_text("utf-8").splitlines())
            if line.strip()
            for text in line.split(" | ")
        ]
        for path in sorted((FAMILIES / part).glob("*.txt"))
    ]


def labelled_pairs(path: Path) -> list[Pair]:
    """One of the project's own CSV files."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))[1:]
    return [Pair(a, b, label == "same", kind) for a, b, label, kind in rows]


def close_pairs(questions: Sequence[Question], vectors: np.ndarray, count: int = 1) -> list[Pair]:
    """All pairs with one label, and each question with its nearest ones of another label."""
    labels = np.array([question.label for question in questions])
    same = labels[:, None] == labels
    nearest = np.argsort(np.where(same, np.inf, -vectors @ vectors.T), kind="stable")[:, :count]
    chosen = same.copy()
    np.put_along_axis(chosen, nearest, True, axis=1)
    return [
        Pair(questions[a].text, questions[b].text, bool(same[a, b]))
        for a, b in np.argwhere(np.triu(chosen | chosen.T, 1))
    ]
