"""Trains the verifier. README.md in this folder has the recipe."""
