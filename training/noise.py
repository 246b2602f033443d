"""Changes to a question that leave its answer alone, and changes that don't."""

import random
import re
from collections.abc import Sequence

from benchmarks.datasets import Pair

_OPENINGS = (
    "Hi,", "Hello!", "Hey", "hi there,", "Good morning,", "Good evening everyone.", "Dear team,",
    "Hiya", "yo", "um,", "uh", "hmm,", "So,", "OK so", "Well,", "Also,", "Quick question:",
    "Sorry to bother you, but", "Excuse me,", "Please,", "pls", "Hey guys,", "Just wondering,",
    "Silly question maybe, but", "One more thing:", "I have a question.", "Help!", "Morning all!",
    "Can you help me?", "I was wondering,", "Out of curiosity,", "Question:", "Hope you're well.",
    "btw", "Right,",
)  # fmt: skip
_CLOSINGS = (
    "Thanks!", "thanks", "Thank you.", "thx", "Cheers", "please", "pls", "Thanks in advance!",
    "Any help appreciated.", "ty", ":-)", ";)", ":D", ":)", "🙂", "🙏", "😅", "lol", "Ta", "tia",
    "Please advise.", "Many thanks", "Kind regards", "Any ideas?", "Let me know.",
)  # fmt: skip
_SHORT_FORMS = {"you": "u", "your": "ur", "are": "r", "please": "plz", "and": "&", "with": "w/"}
_NUMBER = re.compile(r"\d+")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][A-Za-z]{2,}(?: [A-Z][a-z]+)*")


def as_typed(text: str, chance: random.Random) -> str:
    """The same question from a hurried or a polite person."""
    if chance.random() < 0.3:
        text = _typo(text, chance)
    if chance.random() < 0.1:
        text = " ".join(_SHORT_FORMS.get(word, word) for word in text.split())
    if chance.random() < 0.4:
        text = re.sub(r"[?.!]+$|[,'](?!\d)", "", text)
    elif chance.random() < 0.1:
        text = re.sub(r"(?<=\w)(?=[?.!,](?: |$)|'s\b|n't\b)", " ", text)
    elif chance.random() < 0.1:
        text = text.rstrip("?.") + chance.choice(("??", " ?", "...", "!", "?!", "?", "."))
    if chance.random() < 0.25:
        text = f"{chance.choice(_OPENINGS)} {text}"
    if chance.random() < 0.2:
        text = f"{text} {chance.choice(_CLOSINGS)}"
    return text


def _typo(text: str, chance: random.Random) -> str:
    """Never in a name or a word's first letters, where one letter makes another word."""
    if not (words := list(re.finditer(r"\b[a-z]{5,}\b", text))):
        return text
    word = chance.choice(words)
    at = chance.randrange(word.start() + 2, word.end() - 1)
    this, following = text[at : at + 2]
    vowel = chance.choice("aeiou") if this in "aeiou" else this
    slip = chance.choice((following + this, following, this * 2 + following, vowel + following))
    return text[:at] + slip + text[at + 2 :]


def traps(rewordings: Sequence[Pair], chance: random.Random) -> list[Pair]:
    """Spoil each rewording in one detail, so that traps come reworded too."""
    names = [name for pair in rewordings for name in _NAME.findall(pair.asked)]
    made = []
    for pair in rewordings:
        kept, text = chance.sample(pair[:2], 2)
        kept = text if chance.random() < 0.25 else kept
        shared = [name for name in dict.fromkeys(_NAME.findall(text)) if name in kept]
        numbers = [n for n in _NUMBER.findall(text) if n in _NUMBER.findall(kept)]
        spoiled = []
        if numbers:
            old = chance.choice(numbers)
            new = chance.choice((int(old) + chance.randint(1, 9), int(old) * 10, int(old) // 2))
            spoiled.append(re.sub(rf"(?<!\d){old}(?!\d)", str(new), text))
        if shared:
            spoiled.append(text.replace(chance.choice(shared), chance.choice(names)))
        if len(shared) == 2 and (swapped := _swap(text, *shared)):
            spoiled.append(swapped)
        if chance.random() < 0.06 and (other := chance.choice(rewordings).asked).endswith("?"):
            spoiled.append(" ".join(chance.sample((text, other), 2)))
        made += [Pair(kept, each, False) for each in spoiled if each != text]
    return made


def _swap(text: str, a: str, b: str) -> str | None:
    """Exchange two names that a preposition of direction or a comparison sets apart."""
    found = re.search(rf"\b{a}( (?:to|into|than|before|after|from) ){b}\b", text)
    return found and text[: found.start()] + b + found[1] + a + text[found.end() :]
