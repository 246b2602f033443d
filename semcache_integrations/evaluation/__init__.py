"""Measures the cache on your own questions, through the decisions that live traffic gets."""

from .calibration import calibrate
from .errors import FileError
from .explanation import Comparison, explain
from .findings import Calibration
from .outcome import Replay
from .page import report
from .review import export_samples
from .savings import Costs
from .simulation import replay
from .traffic import Call

__all__ = [
    "Calibration",
    "Call",
    "Comparison",
    "Costs",
    "FileError",
    "Replay",
    "calibrate",
    "explain",
    "export_samples",
    "replay",
    "report",
]
