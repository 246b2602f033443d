"""Whether a tokenizer shows a model the whole of a text."""

from ...types import Reason

TOO_LONG = Reason("too_long", "the question is longer than the embedder can read")
UNKNOWN_CHARACTERS = Reason("unknown_language", "the embedder can't read some of the characters")


def unreadable(ids: list[int], window: int, unknown_id: int | None) -> Reason | None:
    if len(ids) > window:
        return TOO_LONG
    return UNKNOWN_CHARACTERS if unknown_id in ids else None
