"""An attached retriever searches with the stored wording of a question.

Two wordings find different passages at the tail of the list, and so make different prompts. The
first wording makes the lists equal, and the search is still live and the caller's own.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from llama_index.core.base.response.schema import Response

from ..primitives.steps import Steps
from ..scope import Mode
from ..types import Hit, Request
from .attachments import MethodCall
from .engine_call import EngineCall, EngineInput
from .engine_methods import attached_query
from .evidence import Probe, contents
from .runs import Retrieval, note_retrieval


def retriever_methods(kind: type) -> dict[str, Callable[[MethodCall], Steps[Any]]]:
    return dict.fromkeys(("retrieve", "aretrieve"), _retrieve)


class _WordingCall(EngineCall):
    def _translate(self) -> Request:
        request = super()._translate()
        self._seed = None
        # A refresh must reach the prompt that the stored answer was made from.
        mode = Mode.USE if request.mode is Mode.REFRESH else request.mode
        return replace(request, mode=mode, seed=None, internal=True)

    def _replay(self, hit: Hit) -> Any:
        return self._rebuilt[hit.entry.id]


def _retrieve(call: MethodCall) -> Steps[Any]:
    retriever = call.owner
    if not (attached := attached_query(call)):
        return (yield from call.proceed())
    attachment, bundle = attached
    probe = Probe(retriever, call.method, call.method, contents)
    asked = EngineInput(bundle.query_str, bundle, None, lambda: [probe])
    wording = _WordingCall(attachment, retriever, asked, call.is_async)

    def compute() -> Steps[Response]:
        nodes = yield from wording.retrieve(retriever, call.proceed(), call.is_async)
        return Response("A wording to search with.", nodes)

    response = yield from wording.serve(compute)
    note_retrieval(Retrieval(bundle.query_str, response.source_nodes))
    return response.source_nodes
