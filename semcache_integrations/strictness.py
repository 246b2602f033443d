"""How close two questions must be to share an answer."""

import json
from dataclasses import asdict, dataclass, fields
from numbers import Real
from os import PathLike
from pathlib import Path

from .errors import ConfigurationError

_FORMAT = 1


@dataclass(frozen=True, slots=True)
class Strictness:
    """The least scores that a hit needs. None is the models' own default."""

    similarity: float | None = None
    """Cosine of the two questions' vectors, from 0 to 1."""
    entailment: float | None = None
    """The verifier's score in the weaker direction, from 0 to 1."""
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
