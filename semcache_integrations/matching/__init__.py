"""Decides whether two questions have one answer."""

from .matcher import Matcher
from .verdict import Explanation, Stage, Verdict

__all__ = ["Explanation", "Matcher", "Stage", "Verdict"]
