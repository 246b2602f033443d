"""Overhears Bedrock's InvokeModel, whose guardrail action and most endings LangChain drops."""

import io
import json
import weakref
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

_listeners: ContextVar[tuple["weakref.ref[BedrockListener]", ...]] = ContextVar(
    "bedrock_listeners", default=()
)


class BedrockListener:
    """While it lives, `heard` gathers the bodies that a model's client gets in this context."""

    def __init__(self, model: object) -> None:
        self.heard: list[object] = []
        client: Any = vars(model).get("client")
        self._listens = type(client).__module__ == "botocore.client"
        if self._listens:
            for operation in ("InvokeModel", "InvokeModelWithResponseStream"):
                event = f"after-call.bedrock-runtime.{operation}"
                client.meta.events.register(event, _overhear, unique_id=f"semcache.{operation}")
            _listeners.set((*(ref for ref in _listeners.get() if ref()), weakref.ref(self)))

    def missed(self) -> bool:
        return self._listens and not self.heard


def _overhear(parsed: dict[str, Any], **_: object) -> None:
    listeners = [listener for ref in _listeners.get() if (listener := ref())]
    body = parsed.get("body")
    if not listeners or body is None:
        return
    if hasattr(body, "read"):
        content = body.read()
        parsed["body"] = type(body)(io.BytesIO(content), len(content))
        _tell(listeners, content)
    else:
        parsed["body"] = _relay(listeners, body)


def _relay(listeners: list[BedrockListener], events: Any) -> Iterator[Any]:
    try:
        for event in events:
            _tell(listeners, event.get("chunk", {}).get("bytes", b""))
            yield event
    finally:
        events.close()


def _tell(listeners: list[BedrockListener], content: bytes) -> None:
    with suppress(ValueError):
        body = json.loads(content)
        for listener in listeners:
            listener.heard.append(body)
