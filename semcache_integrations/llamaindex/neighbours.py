"""The passages around a question, by which a later rewording can tell a new one from them.

Nodes carry no date. What wasn't near the question when its answer was made may be newer.
"""

import asyncio
from contextlib import suppress

from llama_index.core.retrievers import VectorIndexRetriever

from ..primitives.steps import Invoke, Steps
from . import private_api
from .recording import Recording, passages_in

WIDER = 10
"""How many times its own top-k a retriever is asked for."""
LEAST, MOST = 50, 200


def neighbours(retrieval: Recording, question: str, asynchronous: bool) -> Steps[set[str]]:
    """Repeat more widely each vector search that a retrieval made for the question."""
    passages: set[str] = set()
    for retriever, bundle, was_async in list(retrieval.searches.values()):
        if not isinstance(retriever, VectorIndexRetriever) or bundle.query_str != question:
            continue
        # Without this search fewer rewordings hit, which is no reason to fail a call.
        with suppress(Exception):
            count = min(max(WIDER * retriever.similarity_top_k, LEAST), MOST)
            search = private_api.store_search(
                retriever, bundle, count, retrieval.embeddings, asynchronous and was_async
            )
            blocks = asynchronous and not was_async
            with Recording(parent=None).active():
                found = yield Invoke(asyncio.to_thread, search) if blocks else Invoke(search)
            passages |= passages_in(found)
    return passages
