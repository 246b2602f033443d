"""What is never cached, and which settings a request gets."""

from .policy import MAX_SIZE, SWITCHABLE, Policy
from .request_class import RequestClass
from .rule import Rule
from .wording_task import WORDING_TASK, asks_about_wording

__all__ = [
    "MAX_SIZE",
    "SWITCHABLE",
    "WORDING_TASK",
    "Policy",
    "RequestClass",
    "Rule",
    "asks_about_wording",
]
