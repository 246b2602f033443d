from langchain_core.embeddings import DeterministicFakeEmbedding

from semcache_integrations.matching.models.identity import object_identity


class Counting:
    def __init__(self, size, api_key="test", calls=0):
        self.size, self.api_key, self.calls = size, api_key, calls


def test_an_embedder_keeps_the_name_that_stores_and_calibration_files_hold():
    name = object_identity(DeterministicFakeEmbedding(size=8))
    assert name == "DeterministicFakeEmbedding#d18fc523b9d4"


def test_a_new_key_or_a_counter_strands_no_vectors():
    name = object_identity(Counting(8))
    assert object_identity(Counting(8, "rotated", 40)) == name != object_identity(Counting(9))
