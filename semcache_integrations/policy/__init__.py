"""What is never cached, and which settings a request gets."""

from .policy import MAX_SIZE, SWITCHABLE, Policy
from .request_class import RequestClass
from .rule import Rule

__all__ = ["MAX_SIZE", "SWITCHABLE", "Policy", "RequestClass", "Rule"]
