"""Draws a calibration's trade-off curve. No prompt is drawn: matplotlib would read `$` as maths."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .calibration_result import Calibration, ScoredSetting
from .errors import FileError, require_extra
from .outputs import check_output, starts_with, write_output
from .table import PathArgument

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARK = "semcache calibrate"


def check_plot_path(path: PathArgument) -> Path:
    require_extra("matplotlib")
    if Path(path).suffix.lower() not in (".png", ".svg"):
        raise FileError(f"Can't draw {path}. End its name in .png or .svg.")
    return check_output(path, starts_with(_MARK.encode()))


def draw(calibration: Calibration, file: PathArgument | None = None) -> "Figure":
    require_extra("matplotlib")
    # A bare Figure needs no screen, and leaves the host's pyplot state alone.
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(7.5, 5), dpi=130, layout="constrained")
    axes = figure.subplots()
    target, same = calibration.max_wrong, max(calibration.same_pairs, 1)

    def point(setting: ScoredSetting) -> tuple[float, float]:
        return setting.right / same, setting.wrong_rate or 0

    axes.plot(*_threshold_alone(calibration), color="#9aa0a6", label="a similarity threshold alone")
    if not calibration.checked:
        points = [point(setting) for setting in calibration.curve]
        # Settings stricter than one with no wrong hit have none either.
        start = [(0.0, 0.0)] if points and not points[0][1] else []
        x, y = np.array(start + points).reshape(-1, 2).T
        axes.plot(x, y, "o-", c="#1f6feb", ms=4, clip_on=False, zorder=3, label="the best settings")
    axes.axhline(target, color="#c62828", ls="--", lw=1, label=f"target: {target * 100:g}%")
    marked = [("in use", calibration.in_use, "s", "#202124")]
    if calibration.chosen and calibration.chosen != calibration.in_use:
        marked.append(("chosen", calibration.chosen, "o", "#188038"))
    for name, setting, marker, colour in marked:
        label = f"{name}: {setting}"
        axes.plot(
            *point(setting), marker, ms=12, mfc="none", mew=2, c=colour, clip_on=False, label=label
        )

    # Linear up to the target and logarithmic above, so that 0.5% and 50% can both be read.
    axes.set_yscale("symlog", linthresh=target, linscale=0.5)
    ticks = [t for t in (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1) if t > target * 1.4]
    axes.set_yticks([0, target, *ticks], [f"{tick * 100:g}%" for tick in (0, target, *ticks)])
    axes.minorticks_off()
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set(xlabel="Same pairs served (more is better)", ylabel="Hits that are wrong")
    met = "is met with 95% confidence" if calibration.passed else "is not shown to be met"
    axes.set_title(f"On {len(calibration.scored):,} labelled pairs, the target {met}", loc="left")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, labelspacing=0.8)

    if file is not None:
        path, image = check_plot_path(file), io.BytesIO()
        figure.savefig(image, format=path.suffix[1:].lower(), metadata={"Title": _MARK})
        write_output(path, image.getvalue())
    return figure


def _threshold_alone(calibration: Calibration) -> tuple[list[float], list[float]]:
    pairs = [pair for pair in calibration.scored if pair.similarity is not None]
    similarity = np.array([pair.similarity for pair in pairs], dtype=float)
    same = np.array([pair.same for pair in pairs], dtype=bool)
    hits = [same[similarity >= threshold] for threshold in np.linspace(1, 0, 201)]
    hits = [served for served in hits if served.size]
    return (
        [float(served.sum()) / max(calibration.same_pairs, 1) for served in hits],
        [1 - float(served.mean()) for served in hits],
    )
