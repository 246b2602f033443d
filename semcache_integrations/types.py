"""The values that pass between an app, an adapter, the pipeline and a store."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, fields
from enum import StrEnum
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import ConfigurationError
from .scope import Mode, Scope, current_mode, current_scope, current_seed, current_spelling


@dataclass(frozen=True, slots=True)
class Reason:
    """A `name` from a small fixed set, fit for a metric label, and a `detail` in plain words."""

    name: str
    detail: str = ""
    part: str = ""
    """What it is about, by name: a tool, or the parts that differ, with commas between."""

    def __str__(self) -> str:
        return f"{self.name}: {self.detail}" if self.detail else self.name


Vector = NDArray[np.float32]
"""Of unit length, so that a dot product is the cosine."""


@dataclass(frozen=True, slots=True)
class Entry:
    key: str
    """Hash of the namespace and the question. A store holds one entry for a key."""
    question: str
    text: str
    payload: Any
    sources: tuple[str, ...]
    created_at: float
    expires_at: float | None
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    """How long the model took."""
    id: int = 0
    """Given by the store. Ids grow, and are never reused."""
    group: int = 0
    """Shared by entries that are known to have one answer. At first, the entry's own id."""

    def is_fresh(self, now: float) -> bool:
        return self.expires_at is None or now < self.expires_at


class Alias(NamedTuple):
    """How a paraphrase was verified. It is an exact key for its entry, and never a candidate."""

    similarity: float
    proof: str
    """Names the models and strictness that accepted it. Under others it must be verified anew."""


class Candidate(NamedTuple):
    """A live entry near the question, in its namespace."""

    entry: Entry
    similarity: float


@dataclass(frozen=True, slots=True)
class Note:
    """A record beside the entries: a sample for review, or evidence for the learner."""

    kind: str
    body: Any
    """JSON."""
    entry_id: int | None = None
    """The note goes when this entry does. A note that holds anyone's text must name one."""
    expires_at: float | None = None
    id: int = 0
    """Given by the store, growing."""


class Ticket(NamedTuple):
    """Taken before an answer is made. Its write is refused if an invalidation came in between."""

    epoch: str
    """Changes when the store is cleared or loses its data. Never comes back."""
    sequence: int
    """Grows with each change to the store's entries."""


class Change(NamedTuple):
    """An entry with a vector was added, or (with `vector` None) removed."""

    id: int
    space: str
    vector: Vector | None


@dataclass(frozen=True, slots=True)
class Request:
    question: str
    """The only part that is matched by meaning."""
    context: str = ""
    """All else that shapes the answer, matched exactly. Only its hash is stored.

    With `parts`, it must cover the model, the instructions and the temperature. If both are left
    empty, it is made of those three.
    """
    scope: Scope = field(default_factory=current_scope)
    mode: Mode = field(default_factory=current_mode)
    model: str = ""
    """The model's name, for prices and request classes."""
    instructions: str = ""
    """The system prompt and the template's words, read by rules."""
    temperature: float | None = None
    """Only when the app set it."""
    exact_only: Reason | None = None
    """Why the adapter forbids a match by meaning."""
    uncacheable: Reason | None = None
    """Why the adapter forbids caching at all."""
    ticket: Ticket | None = None
    """From `SemanticCache.ticket()` before retrieval. Without one, the lookup takes its own."""
    parts: Mapping[str, str] = field(default_factory=dict)
    """Like `context`, but by name, so that a miss can say which one differs.

    A name is a kind, or `kind:name`: `system_prompt`, `template`, `variable:NAME`, `history`,
    `model:FIELD`, `tools`, `tool_results`, `documents`, `retriever:FIELD` or `output_format`.
    """
    ignored: tuple[str, ...] = ()
    """The values that `ignore=` took out. An answer that shows one is not stored."""
    read_only: Reason | None = None
    """Why it may be served an answer, but its own is never stored."""
    is_data: bool = False
    """The question is only text to label or extract from, so it matches exactly."""
    seed: str | None = field(default_factory=current_seed)
    """An approved answer, to be stored and served in place of the model's."""
    admits_seed: bool = False
    """The adapter admits the seed itself, with its evidence, so the lookup only gives the miss."""
    unshared: frozenset[str] = frozenset()
    """Words that only some in its namespace said. No answer that shows one is stored or served."""
    internal: bool = False
    """An adapter's own lookup: it gives no events or samples, and is not learned from or seeded."""
    spelled_scope: Scope = field(default_factory=current_spelling, repr=False)
    """The surrounding scope, under the names that the app gave."""


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    """The answer as a person would read it, for rules, the judge and review."""
    payload: Any = None
    """JSON from which the adapter rebuilds its response."""
    sources: tuple[str, ...] = ()
    """Node ids, document ids and source names whose invalidation removes this answer."""
    documents: tuple[str, ...] = ()
    """The retrieved text, which the answer may quote. It is not stored."""
    input_tokens: int = 0
    output_tokens: int = 0
    flaw: Reason | None = None
    """Why it must not be stored: a truncation, a refusal, a tool call."""
    is_tool_call: bool = False
    """The reply calls tools, and is not yet the answer."""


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


class Layer(StrEnum):
    EXACT = "exact"
    SEMANTIC = "semantic"


@dataclass(frozen=True, slots=True)
class Hit:
    entry: Entry
    layer: Layer
    reason: Reason
    similarity: float
    age: float
    """Seconds since the answer was made."""
    id: str
    """Names this match of question and entry, for `SemanticCache.report_wrong`."""

    def metadata(self) -> dict[str, Any]:
        """What adapters put under the key "semcache"."""
        return {
            "outcome": "hit",
            "id": self.id,
            "layer": self.layer.value,
            "reason": self.reason.name,
            "similarity": self.similarity,
            "entry_id": self.entry.id,
            "age": self.age,
        }


@dataclass(frozen=True, slots=True)
class Miss:
    """Call the model, then pass this to `admit` with the answer, or to `abandon`."""

    reason: Reason
    nearest: Candidate | None = None
    """The closest entry, which was turned down."""
    withheld: Hit | None = None
    """The hit that shadow mode or an audit kept back."""

    def metadata(self) -> dict[str, Any]:
        """What adapters put under the key "semcache"."""
        return {"outcome": "miss", "reason": self.reason.name, "detail": self.reason.detail}


@dataclass(frozen=True, slots=True)
class Bypass:
    """Call the model. Nothing will be stored."""

    reason: Reason

    def metadata(self) -> dict[str, Any]:
        """What adapters put under the key "semcache"."""
        return {"outcome": "bypass", "reason": self.reason.name, "detail": self.reason.detail}


@dataclass(frozen=True, slots=True)
class Confirmed:
    """An adapter's yes to an entry, with the ids that its documents go by now."""

    sources: Collection[str]


Decision = Hit | Miss | Bypass


_FORMAT = 1


@dataclass(frozen=True, slots=True)
class Strictness:
    """The least scores that a hit needs. None is the models' own default."""

    similarity: float | None = None
    """Cosine of the two questions' vectors, from 0 to 1."""
    entailment: float | None = None
    """The verifier's score that one answer serves both, from 0 to 1."""
    embedder: str | None = None
    """The embedder that it was calibrated for. A cache with another one refuses it."""
    verifier: str | None = None
    """Likewise, the verifier."""

    def __post_init__(self) -> None:
        for name in ("similarity", "entailment"):
            score = getattr(self, name)
            if score is None:
                continue
            if isinstance(score, bool) or not isinstance(score, Real) or not 0 <= float(score) <= 1:
                raise ConfigurationError(
                    f"The {name} threshold is {score!r}. "
                    "Pass a number from 0 to 1, or None for the default."
                )
            object.__setattr__(self, name, float(score))
        for name in ("embedder", "verifier"):
            if not isinstance(getattr(self, name), str | None):
                raise ConfigurationError(
                    f"A strictness names its {name} with a string. "
                    f"Pass the model itself to SemanticCache({name}=...)."
                )

    def save(self, path: str | PathLike[str]) -> None:
        text = json.dumps({"format": _FORMAT, **asdict(self)}, indent=2)
        Path(path).write_text(text + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Strictness":
        advice = "Pass a file saved by `semcache calibrate` or Strictness.save."
        try:
            saved = json.loads(Path(path).read_bytes())
        except (OSError, ValueError) as error:
            raise ConfigurationError(
                f"Can't read settings from {path}: {error}. {advice}"
            ) from None
        if not isinstance(saved, dict) or not saved.keys() & {"similarity", "entailment"}:
            raise ConfigurationError(f"{path} holds no similarity or entailment. {advice}")
        if (found := saved.pop("format", _FORMAT)) != _FORMAT:
            raise ConfigurationError(
                f"{path} has format {found!r}, and this version reads {_FORMAT}. "
                "Upgrade semcache-integrations, or calibrate again."
            )
        if unknown := saved.keys() - {field.name for field in fields(cls)}:
            raise ConfigurationError(f"{path} has unknown settings {sorted(unknown)}. {advice}")
        return cls(**saved)
