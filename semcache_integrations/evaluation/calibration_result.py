"""What a calibration found, and how it is told."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import ConfigurationError
from ..types import Strictness
from .confidence import fewest_hits, upper_bound
from .display import aligned, counted, one_line, paragraphs, percent, share
from .errors import FileError
from .outputs import check_output
from .table import PathArgument

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BAR = 20


@dataclass(frozen=True, slots=True)
class ScoredPair:
    a: str
    b: str
    same: bool
    line: int
    similarity: float | None
    entailment: float | None
    objection: str | None
    """The rule or guard that turns it down at any setting."""


@dataclass(frozen=True, slots=True)
class ScoredSetting:
    """Two thresholds, and how many of the pairs they serve rightly and wrongly."""

    similarity: float
    entailment: float
    right: int
    wrong: int
    passed: bool
    """Whether it is shown to be under the target."""

    @property
    def hits(self) -> int:
        return self.right + self.wrong

    @property
    def wrong_rate(self) -> float | None:
        return share(self.wrong, self.hits)

    def serves(self, pair: ScoredPair) -> bool:
        if pair.objection or pair.similarity is None or pair.entailment is None:
            return False
        return pair.similarity >= self.similarity and pair.entailment >= self.entailment

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"hits": self.hits, "wrong_rate": self.wrong_rate}

    def __str__(self) -> str:
        return f"similarity {self.similarity:g}, entailment {self.entailment:g}"


@dataclass(frozen=True, slots=True)
class Calibration:
    max_wrong: float
    checked: bool
    """Whether only the setting in use was tested."""
    same_pairs: int
    different_pairs: int
    in_use: ScoredSetting
    chosen: ScoredSetting | None
    """None if no setting is shown to meet the target."""
    strictness: Strictness | None
    """The chosen setting with its models' names, for `SemanticCache(strictness=...)`."""
    more_pairs_needed: int | None
    """Set when the target may hold, but the sample is too small to show it."""
    curve: tuple[ScoredSetting, ...]
    worst_false_hits: tuple[ScoredPair, ...]
    """Of the chosen setting, or else of the one in use. The most confident come first."""
    never_served: Mapping[str, int]
    notes: tuple[str, ...]
    scored: tuple[ScoredPair, ...] = field(repr=False)

    @property
    def passed(self) -> bool:
        return self.chosen is not None

    @property
    def verdict(self) -> str:
        target = f"under {self.max_wrong * 100:g}%"
        subject = "the setting in use" if self.checked else "any setting"
        if self.chosen:
            kept = self.chosen == self.in_use and not self.checked
            return (
                f"{'Passed' if self.checked else 'Chosen'}: {self.chosen}. With 95% confidence, "
                f"{target} of the pairs that it serves are wrong, among pairs like these."
            ) + (" That is the setting in use: the sample shows no gain from another." * kept)
        if self.more_pairs_needed:
            rate = self.in_use.wrong_rate or 0
            over = f" The setting in use is over the target in this sample, at {percent(rate)}."
            return (
                f"The sample is too small to show, with 95% confidence, that {subject} keeps "
                f"wrong hits {target}. Label about {self.more_pairs_needed:,} more pairs like "
                f"these, or raise the target.{over if rate > self.max_wrong else ''}"
            )
        if not self.in_use.hits and not self.curve:
            return (
                f"The sample is too small: it has no pair that {subject} serves rightly. "
                "Label pairs that are true rewordings."
            )
        verdict = (
            f"Not met: the sample does not put wrong hits {target} at {subject}, and more pairs "
            "like these would not. Check the labels of the false hits, or raise the target."
        )
        if len(self.scored) < (least := fewest_hits(self.max_wrong)):
            verdict += f" It is also too small: that target takes {least:,} hits with none wrong."
        return verdict

    def save(self, path: PathArgument) -> None:
        """Write the chosen setting for `SemanticCache(strictness=path)`."""
        if self.strictness is None:
            raise ConfigurationError(f"There is no setting to save. {self.verdict}")
        try:
            self.strictness.save(check_settings_path(path))
        except OSError as error:
            raise FileError(f"Can't write {path}: {error.strerror}.") from None

    def plot(self, path: PathArgument | None = None) -> "Figure":
        """Draw the trade-off curve, and write it to a .png or .svg file if one is named."""
        from .plot import draw

        return draw(self, path)

    def as_dict(self) -> dict[str, Any]:
        found = asdict(replace(self, scored=()))
        del found["scored"]
        return found | {
            "passed": self.passed,
            "verdict": self.verdict,
            "confidence": 0.95,
            "chosen": self.chosen and self.chosen.as_dict(),
            "in_use": self.in_use.as_dict(),
            "curve": [setting.as_dict() for setting in self.curve],
        }

    def __str__(self) -> str:
        sample = [
            f"{len(self.scored):,} pairs: {self.same_pairs:,} labelled same, "
            f"{self.different_pairs:,} different.",
            *self.notes,
            f"Turned down at any setting: {counted(self.never_served)}.",
        ]
        if "own_state" in self.never_served:
            sample.append("If your app sets a user scope, pass --scope user=any for own_state.")
        if not self.different_pairs:
            sample.append("No pair is labelled different, so this holds only if traffic has none.")
        return paragraphs("\n".join(sample), self._table(), self._false_hits(), self.verdict)

    def _table(self) -> str:
        marks = {self.in_use: "in use"}
        if self.chosen and not self.checked:
            marks[self.chosen] = "chosen, in use" if self.chosen == self.in_use else "chosen"
        # A marked setting stands for the others that serve as many pairs.
        settings = {(s.right, s.wrong): s for s in self.curve}
        for setting in marks:
            settings.pop((setting.right, setting.wrong), None)
        rows = [("similarity", "entailment", "same pairs served", "hits that are wrong", "")]
        for setting in sorted([*settings.values(), *marks], key=lambda s: (s.right, s.wrong)):
            served = share(setting.right, self.same_pairs)
            bar = ("#" * round(_BAR * (served or 0))).ljust(_BAR, ".")
            wrong = f"{percent(setting.wrong_rate):>6} ({setting.wrong:,} of {setting.hits:,})"
            thresholds = f"{setting.similarity:g}", f"{setting.entailment:g}"
            rows.append((*thresholds, f"{bar} {percent(served):>6}", wrong, marks.get(setting, "")))
        if not self.checked:
            return aligned(rows)
        bound = percent(upper_bound(self.in_use.wrong, self.in_use.hits))
        return f"{aligned(rows)}\nWith 95% confidence, at most {bound} of its hits are wrong."

    def _false_hits(self) -> str:
        lines = [
            f"  line {pair.line}: similarity {pair.similarity:.3f}, entailment "
            f"{pair.entailment:.3f}\n    {one_line(pair.a)}\n    {one_line(pair.b)}"
            for pair in self.worst_false_hits
        ]
        heading = f"Worst false hits at {self.chosen or self.in_use}:"
        return "\n".join([heading, *lines]) if lines else ""


def check_settings_path(path: PathArgument) -> Path:
    return check_output(path, _holds_settings)


def _holds_settings(path: Path) -> bool:
    try:
        Strictness.load(path)
    except ConfigurationError:
        return False
    return True
