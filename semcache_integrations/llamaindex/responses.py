"""An engine's response as JSON, and back."""

import re
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from typing import Any

from llama_index.core.base.base_selector import SelectorResult
from llama_index.core.base.response.schema import (
    RESPONSE_TYPE,
    AsyncStreamingResponse,
    PydanticResponse,
    Response,
    StreamingResponse,
)
from llama_index.core.schema import NodeWithScore
from llama_index.core.storage.docstore.utils import doc_to_json, json_to_doc
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from .cached_call import MARK
from .recording import Nodes

STREAMS = (StreamingResponse, AsyncStreamingResponse)


class Marked(dict[str, Any]):
    """A response's metadata. Apps loop over it for the nodes, so the mark shows only by name."""

    def __init__(self, metadata: Mapping[str, Any] | None, mark: Any) -> None:
        super().__init__(metadata or {})
        self._mark = mark

    def __missing__(self, key: str) -> Any:
        return {MARK: self._mark}[key]

    def __contains__(self, key: object) -> bool:
        return key == MARK or super().__contains__(key)

    def __bool__(self) -> bool:
        return True

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


def text_of(output: str | BaseModel | None) -> str:
    """Return an answer's text. Raises ValueError for an object that its JSON can't rebuild."""
    if not isinstance(output, BaseModel):
        return output or ""
    text = output.model_dump_json(by_alias=False, round_trip=True)
    if parse(type(output), text).model_dump() != output.model_dump():
        raise ValueError("The output changes when it is parsed again.")
    return text


def pack(response: RESPONSE_TYPE, retrieved: Sequence[Nodes]) -> dict[str, Any]:
    """Describe all but the text. Of a node in `retrieved` only its place is kept."""
    places = {id(n): [step, i] for step, nodes in enumerate(retrieved) for i, n in enumerate(nodes)}
    metadata = response.metadata or {}
    ids = {scored.node_id for scored in response.source_nodes}
    rest = {key: value for key, value in metadata.items() if key not in ids}
    output = response.response if isinstance(response, PydanticResponse) else None
    return {
        "streamed": isinstance(response, STREAMS),
        "schema": None if output is None else type(output).__qualname__,
        "nodes": [places.get(id(scored)) or _whole(scored) for scored in response.source_nodes],
        "lists_nodes": not ids.isdisjoint(metadata),
        "metadata": to_jsonable_python(rest, fallback=str),
    }


def unpack(
    text: str,
    packed: Mapping[str, Any],
    retrieved: Sequence[Nodes],
    schemas: Mapping[str, type[BaseModel]],
) -> Response | PydanticResponse:
    nodes = [
        NodeWithScore(node=json_to_doc(item["node"]), score=item["score"])
        if isinstance(item, dict)
        else retrieved[item[0]][item[1]]
        for item in packed["nodes"]
    ]
    metadata = {n.node_id: n.metadata for n in nodes} if packed["lists_nodes"] else {}
    metadata |= to_jsonable_python(packed["metadata"])
    if "selector_result" in metadata:
        metadata["selector_result"] = SelectorResult.model_validate(metadata["selector_result"])
    if packed["schema"]:
        return PydanticResponse(parse(schemas[packed["schema"]], text), nodes, metadata)
    return Response(text, nodes, metadata)


def as_stream(response: Response, asynchronous: bool) -> RESPONSE_TYPE:
    kind: Any = AsyncStreamingResponse if asynchronous else StreamingResponse
    tokens = replayed(words_of(response.response or ""), asynchronous)
    return kind(tokens, response.source_nodes, response.metadata)  # type: ignore[no-any-return]


def words_of(text: str) -> list[str]:
    return re.findall(r"\S+\s*|\s+", text)


def replayed(items: Iterable[Any], asynchronous: bool) -> Any:
    return _each(items) if asynchronous else (item for item in items)


def parse(schema: type[BaseModel], text: str) -> BaseModel:
    return schema.model_validate_json(text, by_alias=False, by_name=True)


def _whole(scored: NodeWithScore) -> dict[str, Any]:
    node = doc_to_json(scored.node.model_copy(update={"embedding": None}))
    return {"node": to_jsonable_python(node, fallback=str), "score": scored.score}


async def _each(items: Iterable[Any]) -> AsyncGenerator[Any, None]:
    for item in items:
        yield item
