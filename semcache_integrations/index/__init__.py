"""FAISS indexes, derived from the store and never saved."""

from .resident import Indexes

__all__ = ["Indexes"]
