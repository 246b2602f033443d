"""A semantic cache for LLM apps that verifies its hits."""

from .cache import SemanticCache
from .decision import Bypass, Decision, Hit, Layer, Miss
from .entry import Entry
from .errors import ConfigurationError, MissingExtraError, ModelError, SemcacheError, StoreError
from .policy import RequestClass, Rule
from .reason import Reason
from .request import Answer, Request
from .strictness import Strictness
from .telemetry.events import Event
from .telemetry.samples import Sample
from .telemetry.stats import ErrorRate, Stats

__all__ = [
    "Answer",
    "Bypass",
    "ConfigurationError",
    "Decision",
    "Entry",
    "ErrorRate",
    "Event",
    "Hit",
    "Layer",
    "Miss",
    "MissingExtraError",
    "ModelError",
    "Reason",
    "Request",
    "RequestClass",
    "Rule",
    "Sample",
    "SemanticCache",
    "SemcacheError",
    "Stats",
    "StoreError",
    "Strictness",
]
