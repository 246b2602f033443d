"""Measures the cache on your own questions, through the decisions that live traffic gets."""

from .calibration import calibrate
from .calibration_result import Calibration
from .errors import FileError
from .explanation import Comparison, explain
from .page import report
from .replay_result import Replay
from .review import export_samples
from .savings import Costs
from .simulation import replay
from .traffic import LoggedCall

__all__ = [
    "Calibration",
    "Comparison",
    "Costs",
    "FileError",
    "LoggedCall",
    "Replay",
    "calibrate",
    "explain",
    "export_samples",
    "replay",
    "report",
]
