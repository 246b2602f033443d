"""A semantic cache for LLM apps that verifies its hits."""
