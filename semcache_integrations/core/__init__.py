"""The pipeline, and what it alone needs."""
