"""The hashes under which things are stored. Changing one changes the stored format."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from ..errors import ConfigurationError
from ..primitives.digest import digest
from ..scope import Scope, as_id
from ..types import Request


class Address(NamedTuple):
    namespace: str
    key: str
    question: str
    """Normalised."""


def address(request: Request, policy: str) -> Address:
    dimensions = [part for pair in sorted(request.scope.items()) for part in pair]
    context = request.context
    if request.parts:
        context = digest(
            context, *[text for pair in sorted(request.parts.items()) for text in pair]
        )
    context = context or plain_context(request.model, request.instructions, request.temperature)
    namespace = digest(context, policy, *dimensions)
    # Not NFKC, which would make "x²" the same as "x2".
    question = unicodedata.normalize("NFC", request.question).strip()
    return Address(namespace, entry_key(namespace, question), question)


def plain_context(model: str, instructions: str, temperature: float | None) -> str:
    return digest(model, instructions, "" if temperature is None else repr(float(temperature)))


def entry_key(namespace: str, question: str) -> str:
    return digest(namespace, question)


def source_tags(sources: Iterable[str]) -> set[str]:
    return {digest("source", source) for source in sources}


def scope_tags(scope: Scope) -> set[str]:
    return {digest("scope", name, value) for name, value in scope.items()}


def pair(question: str, other: str) -> str:
    """Names two questions in either order and any namespace, so it outlasts their entries."""
    return digest(*sorted((question, other)))


class HitId(NamedTuple):
    """Carries all that a report needs, so that a hit writes nothing and any process can report."""

    entry_id: int
    key: str = ""
    pair: str = ""
    """Empty, like `key`, when the entry's own question was asked."""

    def __str__(self) -> str:
        return f"{self.entry_id}-{self.key}-{self.pair}" if self.pair else str(self.entry_id)

    @classmethod
    def parse(cls, hit_id: object) -> "HitId":
        found = re.fullmatch(r"([0-9]{1,18})(?:-([0-9a-f]{32})-([0-9a-f]{32}))?", str(hit_id))
        if not found:
            raise ConfigurationError(
                'That is not the id of a hit. Pass the "id" from its "semcache" metadata.'
            )
        return cls(int(found[1]), found[2] or "", found[3] or "")


def pause_target(tenant: object = None, request_class: str | None = None) -> str:
    if tenant is not None and request_class is not None:
        raise ConfigurationError("Name a tenant or a request class, one in each call.")
    if tenant is not None:
        return "tenant:" + as_id(tenant, "The tenant")
    return "all" if request_class is None else f"class:{request_class}"
