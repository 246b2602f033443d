"""Notes the passages around a question, so that a later rewording can tell a new one from them.

Nodes carry no date. What wasn't near the question when its answer was made may be newer.
"""

import asyncio
import copy
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llama_index.core.retrievers import VectorIndexRetriever
from llama_index.core.schema import QueryBundle

from . import seams
from .runs import outside_runs, passages_in

logger = logging.getLogger(__name__)

WIDER = 10
"""How many times its own top-k a retriever is asked for."""
LEAST, MOST = 50, 200


class Neighbours:
    """Repeats each vector search for the question more widely, before the LLM answers."""

    def __init__(self, question: str, loop: asyncio.AbstractEventLoop | None) -> None:
        self._question, self._loop = question, loop
        self._thread = threading.get_ident()
        self._seen: list[object] = []
        self._searches: list[asyncio.Task[None]] = []
        self.passages: set[str] = set()

    def saw(self, retriever: object, bundle: QueryBundle) -> None:
        if not isinstance(retriever, VectorIndexRetriever) or bundle.query_str != self._question:
            return
        # A subclass's search and the one that it calls both end here.
        if any(retriever is other for other in self._seen):
            return
        self._seen.append(retriever)
        with _apart():
            wide = copy.copy(retriever)
            wide.similarity_top_k = min(max(WIDER * retriever.similarity_top_k, LEAST), MOST)
            if self._loop and threading.get_ident() == self._thread:
                self._searches.append(self._loop.create_task(self._search(wide, bundle)))
            else:
                self.passages |= passages_in(seams.search(wide, bundle))

    async def finish(self) -> None:
        await asyncio.gather(*self._searches)

    def cancel(self) -> None:
        for search in self._searches:
            search.cancel()

    async def _search(self, wide: Any, bundle: QueryBundle) -> None:
        with _apart():
            found = await seams.asearch(wide, bundle)
            self.passages |= passages_in(found)


@contextmanager
def _apart() -> Iterator[None]:
    """This search neither tags an entry nor fails a call. Without it, fewer rewordings hit."""
    try:
        with outside_runs():
            yield
    except Exception as error:
        logger.debug("The wider search failed: %s", type(error).__name__)
