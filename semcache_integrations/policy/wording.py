"""Text reduced to plain words, and the phrases that rules look for in it."""

import re

from ..primitives.text import spelled_out

_TOKEN = re.compile(r"\d++(?:[.,:/]\d++)+|\w++(?:'\w++)?|[.?!;:,\n。—]")
_SHORTHAND = {"^": r"\. ", " $": r"(?= \.)", "~ ": "(?:_ ){0,4}", "_": r"\w++"}
_READ_AS = {
    **dict.fromkeys(".?!;:,\n。—", "."),
    **dict.fromkeys(["please", "pls", "plz", "kindly", "just", "exactly", "really", "also"], ""),
    "u": "you",
}


class Phrases:
    """Patterns of whole words, in the form that `words` gives.

    `^` and `$` are the edges of a clause, `_` is any word and `~` is up to four. No gap is
    unbounded, so a search takes linear time.
    """

    def __init__(self, *alternatives: str) -> None:
        pattern = "|".join(alternatives)
        for short, full in _SHORTHAND.items():
            pattern = pattern.replace(short, full)
        self.compiled = re.compile(f" (?:{pattern})(?= )")

    def occur_in(self, text: str) -> bool:
        return self.compiled.search(text) is not None


def words(text: str) -> str:
    """Lower case, without contractions, with a space around each word and "." around clauses."""
    spelled = [
        _READ_AS.get(token, re.sub(r"'s$|\W", "", token))
        for token in _TOKEN.findall(spelled_out(text.lower()).lower())
    ]
    return f" . {' '.join(filter(None, spelled))} . "
