"""English words and their dictionary forms. Slow to load, so it is imported on first need."""

from simplemma.strategies import DEFAULT_DICTIONARY_FACTORY

FORMS = DEFAULT_DICTIONARY_FACTORY.get_dictionary("en")
