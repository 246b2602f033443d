"""The variables that went into a prompt's text."""

import re
from collections.abc import Iterator, Mapping

from langchain_core.messages import BaseMessage
from langchain_core.prompt_values import ChatPromptValue, PromptValue

Variables = Mapping[str, str]

_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
DOCUMENT_NAMES = frozenset({
    "context", "ctx", "doc", "docs", "document", "documents", "passage", "passages", "sources",
    "summaries",
})  # fmt: skip


def variables_of(inputs: object) -> Variables:
    if isinstance(inputs, str):
        return {"input": inputs}
    if isinstance(inputs, dict):
        return {str(name): value for name, value in inputs.items() if isinstance(value, str)}
    return {}


def words_in(name: str) -> set[str]:
    return {part.lower() for part in _NAME_PART.findall(name)}


def fills(inputs: object, prompt: PromptValue) -> Iterator[tuple[str, Variables]]:
    """Yield each text that a model may get as its question, with the variables behind it."""
    variables = variables_of(inputs)
    if isinstance(prompt, ChatPromptValue):
        passed = _last_messages(inputs)
        texts = [str(message.text) for message in prompt.messages[-2:]]
        yield from ((text, variables) for text in texts if text not in passed)
        earlier = (message for message in prompt.messages[:-1] if message.type != "system")
        variables = {**variables, **{f"history {i}": m.text for i, m in enumerate(earlier)}}
    # A text model gets even a chat prompt as one string.
    yield prompt.to_string(), variables


def _last_messages(inputs: object) -> list[object]:
    """The texts that may have come through a placeholder, which fills nothing in."""
    texts: list[object] = []
    for value in inputs.values() if isinstance(inputs, dict) else [inputs]:
        match value:
            case [*_, BaseMessage() as message]:
                texts.append(message.text)
            case [*_, (_, text)] | [*_, {"content": text}] | [*_, str(text)]:
                texts.append(text)
    return texts
