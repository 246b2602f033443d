"""Names that are the same in every process, differ between models, and hold no secret."""

import hashlib
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ...primitives.digest import digest

_NAME_FIELDS = ("model_name", "model", "model_id", "repo_id")
_PUBLISHED_NAME = re.compile(r"\w[\w.:-]*(/[\w.:-]+)?")
# Credentials, and settings of the transport that leave the vectors as they are.
_IRRELEVANT = re.compile(
    r"key|token$|secret|passw|credential|auth|header|cookie|proxy|timeout|retr|batch|chunk_size"
    r"|worker|progress|callback|cache_(folder|dir)|device|client$|calls|count"
)
_URL_SECRETS = re.compile(r"(?<=://)[^/]*@|\?.*")
_DEPTH = 3


def folder_identity(folder: Path) -> str:
    """By content, so a model that is retrained in place is another model."""
    parts = []
    for file in sorted(folder.rglob("*")):
        if file.suffix in (".json", ".safetensors", ".bin") and file.is_file():
            with file.open("rb") as content:
                parts.append(hashlib.file_digest(content, "sha256").hexdigest())
    return f"{folder.resolve().name}#{digest(*parts)[:12]}"


def model_name(model: Any) -> str:
    """The published name that an object carries, or an empty string."""
    names = [getattr(model, field, None) for field in _NAME_FIELDS]
    names.append(getattr(getattr(model, "model_card_data", None), "base_model", None))
    return next((n for n in names if isinstance(n, str) and _PUBLISHED_NAME.fullmatch(n)), "")


def object_identity(model: Any) -> str:
    kind = getattr(model, "__name__", type(model).__name__)
    label = f"{kind}:{name}" if (name := model_name(model)) else kind
    return f"{label}#{digest(_describe(model, _DEPTH))[:12]}"


def _describe(value: Any, depth: int) -> str:
    """Spell out what could make two objects of one class give different results.

    Stored vectors and calibration files go by this spelling, so it must not change. Unlike a
    model's fingerprint it leaves out keys, headers and counters, which would strand them.
    """
    if isinstance(value, str):
        return repr(_URL_SECRETS.sub("", value) if "://" in value else value)
    if isinstance(value, bool | int | float | Path | None):
        return repr(value)
    if hasattr(type(value), "parameters") and hasattr(value, "state_dict"):
        return str([weight.flatten()[:16].tolist() for weight in value.parameters()])
    kind = f"{type(value).__module__}.{type(value).__qualname__}"
    if depth == 0:
        return kind
    if isinstance(value, partial):
        value = {**value.keywords, "function": value.func, "arguments": value.args}
    elif code := getattr(value, "__code__", None):
        kind = f"{value.__module__}.{value.__qualname__}{code.co_names}{code.co_code.hex()}"
        value = {
            "constants": code.co_consts,
            "closure": tuple(cell.cell_contents for cell in value.__closure__ or ()),
            "owner": getattr(value, "__self__", None),
        }
    if isinstance(value, tuple):
        return str([_describe(item, depth - 1) for item in value])
    settings = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    kept = sorted(name for name in settings if isinstance(name, str))
    return kind + str(
        [(n, _describe(settings[n], depth - 1)) for n in kept if not _IRRELEVANT.search(n.lower())]
    )
