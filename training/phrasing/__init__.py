"""Labelled questions, instructions and replies, for the rules that read phrasing."""

from pathlib import Path
from typing import NamedTuple

from semcache_integrations.policy.phrasing import LABELS


class Example(NamedTuple):
    text: str
    label: str


def examples(kind: str, part: str) -> list[Example]:
    """Those of a folder, or of the file "required". A line in brackets labels those below it."""
    folder, found, label = Path(__file__).with_name(kind), [], ""
    for path in sorted([*folder.glob(f"{part}/*.txt"), *folder.glob(f"{part}.txt")]):
        for line in filter(None, path.read_text("utf-8").splitlines()):
            if line.strip("[]") in LABELS[kind] and line.startswith("["):
                label = line.strip("[]")
            else:
                found.append(Example(line.replace("\\n", "\n"), label))
    return found
