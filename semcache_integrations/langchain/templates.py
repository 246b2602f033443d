"""The variables that went into a prompt's text."""

from collections.abc import Iterator
from datetime import date
from uuid import UUID

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.prompt_values import ChatPromptValue, PromptValue

from ..adapters.question import Variables

_PRINTED = (str, int, float, date, UUID)


def variables_of(inputs: object) -> Variables:
    if isinstance(inputs, str):
        return {"input": inputs}
    if isinstance(inputs, dict):
        return {str(name): str(v) for name, v in inputs.items() if isinstance(v, _PRINTED)}
    return {}


def inputs_of(given: object) -> Variables:
    """A root run's variables. A graph's nodes often write its last message into their prompts."""
    messages = given.get("messages") if isinstance(given, dict) else None
    match messages[-1] if isinstance(messages, list | tuple) and messages else messages:
        case (
            HumanMessage(content=str(text))
            | ("user" | "human", str(text))
            | {"role": "user" | "human", "content": str(text)}
            | str(text)
        ):
            return {"message": text, **variables_of(given)}
    return variables_of(given)


def fills(inputs: object, prompt: PromptValue) -> Iterator[tuple[str, Variables]]:
    """Yield each text that a template made, with the variables behind it."""
    variables = variables_of(inputs)
    if isinstance(prompt, ChatPromptValue):
        passed = set(_placeheld(inputs))
        texts = [str(message.text) for message in prompt.messages]
        yield from ((text, variables) for text in texts if text not in passed)
        earlier = (message for message in prompt.messages[:-1] if message.type != "system")
        variables = {**variables, **{f"history {i}": m.text for i, m in enumerate(earlier)}}
    # A text model gets even a chat prompt as one string.
    yield prompt.to_string(), variables


def _placeheld(inputs: object) -> Iterator[str]:
    """The texts that may have come through a placeholder, which fills nothing in."""
    for value in inputs.values() if isinstance(inputs, dict) else [inputs]:
        for item in value if isinstance(value, list | tuple) else ():
            match item:
                case BaseMessage():
                    yield str(item.text)
                case (_, str(text)) | {"content": str(text)} | str(text):
                    yield text
