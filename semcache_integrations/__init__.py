"""A semantic cache for LLM apps that verifies its hits."""

from .cache import SemanticCache
from .errors import ConfigurationError, MissingExtraError, ModelError, SemcacheError, StoreError
from .policy import RequestClass, Rule
from .telemetry.advice import Advice
from .telemetry.events import Event
from .telemetry.samples import Sample
from .telemetry.stats import ErrorRate, Stats
from .types import Answer, Bypass, Decision, Entry, Hit, Layer, Miss, Reason, Request, Strictness

__all__ = [
    "Advice",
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
