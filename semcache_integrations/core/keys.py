"""The hashes under which things are stored. Changing one changes the stored format."""

from collections.abc import Iterable
from typing import NamedTuple

from ..errors import ConfigurationError
from ..primitives.digest import digest
from ..primitives.unicode import nfc
from ..scope import Scope, as_id
from ..types import HitId as HitId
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
    question = nfc(request.question).strip()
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


def pause_target(tenant: object = None, request_class: str | None = None) -> str:
    if tenant is not None and request_class is not None:
        raise ConfigurationError("Name a tenant or a request class, one in each call.")
    if tenant is not None:
        return "tenant:" + as_id(tenant, "The tenant")
    return "all" if request_class is None else f"class:{request_class}"
