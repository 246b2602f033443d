"""What the rules learn from: the labelled examples, and more that are made from them."""

import random
import re
from pathlib import Path

from benchmarks import datasets
from semcache_integrations.policy.phrasing import LABELS
from semcache_integrations.primitives.text import QUESTION_SLOT

from ..noise import as_typed
from . import Example, examples

_CLINC = {
    "stable": "cacheable", "action": "side_effect", "live": "time_sensitive",
    "creative": "creative", "personal": "own_state", "spelling": "wording_task",
    "translate": "wording_task",
}  # fmt: skip
_PERSONAL_OR_DENIED = re.compile(r"(?i)\b(?:i|my|me|you|we|not?)\b|'t")
_ASKS_FACT = re.compile(r"(?i)(?:what|who|which|how (?:many|much))(?: [\w']+){2,7}\??")
_NOW = (
    "today", "tonight", "tomorrow", "yesterday", "right now", "at the moment", "currently",
    "these days", "this morning", "this week", "this weekend", "this month", "this quarter",
    "this year", "last night", "last week", "last month", "next week", "so far this season",
)  # fmt: skip
_HOW = ("How do I do that?", "how can i do it", "Can you explain how?", "What are the steps?")


def written() -> dict[str, list[Example]]:
    sets = {kind: examples(kind, "train") for kind in LABELS}
    sets["instructions"] = [Example(_as_filled(t), label) for t, label in sets["instructions"]]
    return sets


def required(kind: str) -> list[Example]:
    given = examples(kind, "required")
    retyped = [Example(each, label) for text, label in given for each in _typed(text)]
    return given + retyped if kind == "questions" else given


def more_questions(
    sets: dict[str, list[Example]], asked: list[str], data: Path, chance: random.Random
) -> list[Example]:
    own = sets["questions"]
    more = [Example(as_typed(text, chance), label) for text, label in own if chance.random() < 0.5]
    # A wish that ends in a how-to question asks for nothing to be done.
    wishes = [text for text, _ in own if re.match(r"(?i)i(?:'d| would| want| need)[^?]+$", text)]
    more += [Example(f"{text.rstrip('.')}. {chance.choice(_HOW)}", "cacheable") for text in wishes]
    # A question of fact that names the present is live, whatever its subject.
    for text in chance.sample([text for text in asked if _ASKS_FACT.fullmatch(text)], 1_000):
        dated = f"{text.rstrip('?')} {chance.choice(_NOW)}?"
        more += [Example(text, "cacheable"), Example(dated, "time_sensitive")]
    # A user can set a task for the rest of a chat.
    tasks = (each for each in sets["instructions"] if each.label == "wording_task")
    more += [each for each in tasks if re.search(r"(?i)\b(?:i|me|my)\b", each.text[:100])]
    for text, intent, kind in datasets.clinc(data / "clinc150/data_full.json", "train"):
        label = _CLINC.get(intent) or _CLINC.get(kind)
        more += [Example(text, label)] if label else []
    return more


def plain_texts(
    sets: dict[str, list[Example]], asked: list[str], chance: random.Random
) -> dict[str, list[str]]:
    """Most real texts are like no example. One with no sign of a label must get none."""
    own = {kind: [t for t, label in sets[kind] if label == LABELS[kind][0]] for kind in sets}
    impersonal = [text for text in asked if not _PERSONAL_OR_DENIED.search(text)]
    prompts = [text for text in own["instructions"] if len(text) > 150]
    plain = {
        "questions": chance.sample(asked, 30_000) + [t for t in own["replies"] if "\n" in t],
        "instructions": [text for text in own["replies"] if len(text) > 80],
        "replies": chance.sample(impersonal, 3_000) + prompts,
    }
    for kind, texts in plain.items():
        words = " ".join(own[kind]).split()
        texts += [" ".join(chance.sample(words, chance.randint(1, 4))) for _ in range(1_500)]
    return plain


def _as_filled(template: str) -> str:
    """As the adapters give it: with one slot for the question, and without the documents."""
    asked = re.sub(r"\{(?:query\w*|input|text|message|user_\w+)\}", QUESTION_SLOT, template)
    return re.sub(r"\{(?!question\})\w+\}", "\n", asked)


def _typed(text: str) -> list[str]:
    return [text.rstrip("?"), f"Hi, {text} Thanks!" if text.endswith("?") else f"Please {text}"]
