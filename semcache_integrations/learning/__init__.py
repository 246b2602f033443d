"""Learns from misses which questions share an answer, inside an error budget."""

from .audits import measured_error
from .learner import Choice, Learner

__all__ = ["Choice", "Learner", "measured_error"]
