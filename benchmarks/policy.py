"""What the policy skips, and what it costs: python -m benchmarks.policy DATA [--split train]

DATA is a folder that holds clinc150/data_full.json. The matching sets beside it are measured too.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean

from benchmarks import datasets
from semcache_integrations.policy import MAX_SIZE, Policy, asks_about_wording
from semcache_integrations.policy.phrasing import LABELS
from semcache_integrations.types import Answer, Request
from training.phrasing import examples

POLICY = Policy()
MATCHING_SETS: dict[str, Callable[[Path], list[str]]] = {
    "banking77/train.csv": lambda path: distinct(datasets.banking77(path)),
    "advising/advising.json": lambda path: distinct(datasets.advising(path)),
    "paws/dev.tsv": lambda path: [text for pair in datasets.paws(path) for text in pair[:2]],
    **dict.fromkeys(
        [f"xquad/xquad.{language}.json" for language in ("en", "de", "zh")],
        lambda path: distinct(datasets.xquad(path)),
    ),
}
# Each, repeated, almost matches some pattern everywhere.
HOSTILE = [
    *("a", " ", "1", "1 ", "1-", "a@", "@a.", "://a:", "-eyJ", " sk-", "A_", "A1b", "`", "a'"),
    *("password is ", "token=a.a.", "+1 ", "0123456789 x ", "4111 1111 1111 1112 x ", "GB12 "),
    *("curl ", "a1b2c3d4e ", "account number a ", "a at ", "code ", "4158675309 "),
    *("my ", "what is the ", "how do i ", "i was today. ", "a? ", "\u0301\u0316"),
    *("\u0301\u0323", "翻", "ly", "ed", "\n", '"', '"a" ', "a, ", "{question}", "</think>", "a. "),
    *("you are a ", "rate my ", "and list the user ", "never ", "reply in ", "sorry ", "i do not "),
    *("GB82 WEST 1234 5698 7654 33 ", "2341 2341 2347, ", "the a's "),
]


def distinct(questions: list[datasets.Question]) -> list[str]:
    return [question.text for question in datasets.replay_order(questions)]


def clinc(path: Path, split: str) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for text, _, kind in datasets.clinc(path, split):
        groups[kind].append(text)
    return {"live or personal": groups["live"] + groups["personal"]} | groups


def families(split: str) -> list[str]:
    return [text for domain in datasets.families(split.replace("val", "dev")) for text, _ in domain]


def phrasing(kind: str) -> tuple[float, float]:
    """The shares that are kept out or matched exactly: of those that should be, and of the rest."""
    check = {
        "questions": lambda text: POLICY.refusal(Request(text)) or asks_about_wording(text, ""),
        "instructions": lambda text: asks_about_wording("Where is the station?", text),
        "replies": lambda text: POLICY.answer_refusal(Request("q"), Answer(text)),
    }[kind]
    found = defaultdict(list)
    for text, label in examples(kind, "test"):
        found[label != LABELS[kind][0]].append(bool(check(text)))
    return fmean(found[True]), fmean(found[False])


def row(name: str, texts: list[str], scope: dict[str, str]) -> str:
    requests = [Request(text, scope=scope) for text in texts]
    # Counting first also compiles the patterns, which the timing then leaves out.
    skipped = sum(POLICY.refusal(request) is not None for request in requests)
    start = time.process_time()
    for request in requests:
        POLICY.refusal(request)
    each = (time.process_time() - start) / len(texts) * 1e6
    return f"{name:26}{len(texts):10,}{skipped / len(texts):9.1%}{each:10.0f}"


def seconds(text: str) -> float:
    """The time of every rule, with the text as question, as instructions and as answer."""
    instructed = Request("Is it low?", instructions=text)
    start = time.process_time()
    POLICY.refusal(Request(text))
    POLICY.answer_refusal(instructed, Answer(text))
    POLICY.exact_answer(instructed, Answer(text))
    asks_about_wording(instructed.question, text)
    return time.process_time() - start


def costs() -> Iterator[str]:
    request, rounds = Request("How do I reset my password?"), 100_000
    start = time.process_time()
    for _ in range(rounds):
        POLICY.gate(request, POLICY.classify(request))
    yield f"before an exact hit: {(time.process_time() - start) / rounds * 1e6:.2f} µs"

    timings = [
        [seconds(unit * (size // len(unit))) for size in (MAX_SIZE // 10, MAX_SIZE - 1)]
        for unit in HOSTILE
    ]
    yield f"slowest hostile MiB, in all three roles: {max(big for _, big in timings):.1f} s"
    growth = max(big / small for small, big in timings)
    yield f"worst growth for 10 times the text: {growth:.1f} times (quadratic would be 100)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=["train", "val", "test"], default="test")
    arguments = parser.parse_args()
    if not (path := arguments.data / "clinc150/data_full.json").is_file():
        parser.error(f"{path} is missing. Get data_full.json from clinc/oos-eval on GitHub.")

    header = f"{'questions':>10}{'skipped':>9}{'CPU µs':>10}"
    print(f"{f'CLINC150 {arguments.split}, no scope':26}{header}")
    for kind, texts in clinc(path, arguments.split).items():
        print(row(kind, texts, {}))
    print(f"\n{'Inside a user scope':26}{header}")
    for name, read in MATCHING_SETS.items():
        if (arguments.data / name).is_file():
            print(row(name, read(arguments.data / name), {"user": "u"}))
    print(row(f"families {arguments.split}, no scope", families(arguments.split), {}))
    print("\nModel-labelled, set aside: caught / false alarms")
    for kind in LABELS:
        print("{:26}{:.1%} / {:.1%}".format(kind, *phrasing(kind)))
    print("", *costs(), sep="\n")


if __name__ == "__main__":
    main()
