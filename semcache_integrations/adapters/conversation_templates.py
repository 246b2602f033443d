"""A message parted into the app's own words and the values that were put between them."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..primitives.text import QUESTION_SLOT
from .question import DOCUMENT_NAMES, Variables, words_in

_CONTACT_PART = re.compile(r"[@\d]")


class Slot(NamedTuple):
    part: str
    """Names the part of the request that the value belongs to. Empty for the question."""
    value: str


class FilledTemplate:
    """An ignored value is left out, so that the message reads the same whatever it was."""

    def __init__(
        self, text: str, question: str, variables: Variables, ignores: Callable[[str], bool]
    ) -> None:
        self.ignored: list[Slot] = []
        self._pieces: list[str | Slot] = [text]
        slots = [(Slot("", question), False)] + [
            (Slot(_part_of(name), value.strip()), ignores(name) or ignores(_part_of(name)))
            for name, value in sorted(variables.items())
        ]
        # Longest first, so that a value inside another stays where it is.
        for slot, is_ignored in sorted(slots, key=lambda each: (-len(each[0].value), each[1])):
            if slot.value and self._lift(slot, is_ignored) and is_ignored:
                self.ignored.append(slot)

    @property
    def slots(self) -> list[Slot]:
        return [piece for piece in self._pieces if isinstance(piece, Slot)]

    @property
    def outline(self) -> list[object]:
        """The app's words, and where each value stands."""
        return [piece if isinstance(piece, str) else (piece.part,) for piece in self._pieces]

    @property
    def text(self) -> str:
        return "".join(piece if isinstance(piece, str) else piece.value for piece in self._pieces)

    def instructions(self, *, from_user: bool) -> str:
        """What rules read as the app's instructions, which leaves out question and documents."""

        def words(slot: Slot) -> str:
            if slot.part in ("", "documents"):
                return "\n" if slot.part else QUESTION_SLOT
            # An address in the instructions counts as public. One that a user typed is not.
            return _CONTACT_PART.sub(" ", slot.value) if from_user else slot.value

        return "".join(piece if isinstance(piece, str) else words(piece) for piece in self._pieces)

    def _lift(self, slot: Slot, is_ignored: bool) -> bool:
        def split(piece: str | Slot) -> Iterator[str | Slot]:
            if isinstance(piece, Slot) or slot.value not in piece:
                yield piece
                return
            first, *others = _around(slot.value, piece, whole_words=bool(slot.part))
            if is_ignored:
                yield "".join([first, *others])
            else:
                yield first
                yield from (each for other in others for each in (slot, other))

        before = self._pieces
        self._pieces = [each for piece in before for each in split(piece)]
        return self._pieces != before


def _part_of(variable: str) -> str:
    words = words_in(variable)
    if "history" in words and words <= {"history", "chat", "conversation", "message", "str"}:
        return "history"
    if "scratchpad" in words:
        return "tool_results"
    return "documents" if words & DOCUMENT_NAMES else f"variable:{variable}"


def _around(value: str, text: str, *, whole_words: bool) -> list[str]:
    """Split the text at the value. With `whole_words`, "Al" does not split "Always"."""
    first, *others = text.split(value)
    pieces = [[first]]
    for other in others:
        edges = (pieces[-1][-1][-1:] + value[0], value[-1] + other[:1])
        if whole_words and any(len(e) == 2 and e.isascii() and e.isalnum() for e in edges):
            pieces[-1].append(value + other)
        else:
            pieces.append([other])
    return ["".join(piece) for piece in pieces]
