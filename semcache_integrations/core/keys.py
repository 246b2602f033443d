"""The hashes under which things are stored. Changing one changes the stored format."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from ..errors import ConfigurationError
from ..primitives.digest import digest
from ..primitives.unicode import nfc
from ..scope import Scope, as_id, role
from ..types import Request


class EntryAddress(NamedTuple):
    namespace: str
    key: str
    question: str
    """Normalised."""


def address(request: Request, scope: Scope, policy: str) -> EntryAddress:
    context = digest(request.context, *_flat(request.parts)) if request.parts else request.context
    context = context or plain_context(request.model, request.instructions, request.temperature)
    namespace = _namespace(context, policy, *scope.items())
    question = nfc(request.question).strip()
    return EntryAddress(namespace, entry_key(namespace, question), question)


@lru_cache(maxsize=64)
def _namespace(context: str, policy: str, *scope: tuple[str, str]) -> str:
    return digest(context, policy, *_flat(dict(scope)))


def _flat(named: Mapping[str, str]) -> list[str]:
    return [text for pair in sorted(named.items()) for text in pair]


@lru_cache(maxsize=32)
def plain_context(model: str, instructions: str, temperature: float | None) -> str:
    return digest(model, instructions, "" if temperature is None else repr(float(temperature)))


def entry_key(namespace: str, question: str) -> str:
    return digest(namespace, question)


def turn_key(scope: Scope, question: str, answer: str) -> str:
    """Names a question with the answer that it got, whatever else was in the prompt."""
    return digest("turn", nfc(question).strip(), answer.strip(), *_flat(scope))


def source_tags(sources: Iterable[str]) -> set[str]:
    return {digest("source", source) for source in sources}


def scope_tags(scope: Scope) -> set[str]:
    """Any of the names for the tenant, or for the user, erases by any other."""
    return {scope_tag(role(name), value) for name, value in scope.items()}


def scope_tag(name: str, value: str) -> str:
    return digest("scope", name, value)


def pause_tag(target: str) -> str:
    return digest("pause", target)


def pair(question: str, other: str) -> str:
    """Names two questions in either order and any namespace, so it outlasts their entries."""
    return digest(*sorted((question, other)))


def pause_target(tenant: object = None, request_class: str | None = None) -> str:
    if tenant is not None and request_class is not None:
        raise ConfigurationError("Name a tenant or a request class, one in each call.")
    if tenant is not None:
        return "tenant:" + as_id(tenant, "The tenant")
    return "all" if request_class is None else f"class:{request_class}"
