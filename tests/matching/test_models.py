import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_openai import OpenAIEmbeddings
from llama_index.core.embeddings import MockEmbedding

from semcache_integrations.errors import ConfigurationError, MissingExtraError, ModelError
from semcache_integrations.matching import Matcher
from semcache_integrations.matching.models import (
    DEFAULT_EMBEDDER,
    choice,
    loading,
    tuned,
)
from semcache_integrations.matching.models.published import BASE_VERIFIER

LONG = " ".join(f"Step {number} moves the parcel to shelf {number * 7}." for number in range(18))
PAIRS = [
    ("How do I reset my password?", "What are the steps to reset my password?"),
    ("How do I enable backups?", "How do I disable backups?"),
    ("Can I pay by card?", "Do you take cards?"),
    (LONG, LONG.replace("moves", "takes")),
]


def python(program, **environment):
    command = [sys.executable, "-c", program]
    return subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    )


@pytest.fixture(scope="module")
def transformer():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(DEFAULT_EMBEDDER, device="cpu")


def test_the_tuned_embedder_agrees_with_the_published_model(transformer):
    published = Matcher(transformer)
    assert published.embedder_id != Matcher().embedder_id
    for text, _ in PAIRS:
        assert Matcher().embed(text) @ published.embed(text) > 0.985


def test_a_published_cross_encoder_can_verify_and_never_reads_half_a_pair():
    published = Matcher(verifier=BASE_VERIFIER)
    assert published.entailment(*PAIRS[0]) > 0.5 > published.entailment(*PAIRS[1])
    assert published.entailment(LONG * 2, LONG * 2) == 0


def test_a_damaged_export_names_its_cure(tmp_path, monkeypatch):
    monkeypatch.setenv("SEMCACHE_HOME", str(tmp_path))
    (tuned.exported(DEFAULT_EMBEDDER) / "model.onnx").write_bytes(b"half")
    with pytest.raises(ModelError, match=r"is damaged\. Delete that folder"):
        tuned.TunedEmbedder()


def test_a_folder_loads_and_is_named_by_its_content(transformer, tmp_path):
    transformer.save(str(tmp_path))
    saved = Matcher(tmp_path)
    assert saved.embed("Is it open?") @ transformer.encode("Is it open?") > 0.999
    assert saved.exact_only("Why is it so? " * 70).name == "too_long"
    assert Matcher(str(tmp_path)).embedder_id == saved.embedder_id
    with (tmp_path / "model.safetensors").open("ab") as weights:
        weights.write(b"retrained")
    assert Matcher(tmp_path).embedder_id != saved.embedder_id


@pytest.mark.parametrize("embeddings", [DeterministicFakeEmbedding(size=8), MockEmbedding(8)])
def test_a_frameworks_embeddings_give_unit_vectors(embeddings):
    vector = Matcher(embeddings).embed("Is it open?")
    assert (vector.shape, vector.dtype) == ((8,), np.float32)
    assert np.linalg.norm(vector) == pytest.approx(1)


def test_an_identity_follows_the_model_and_not_its_secrets():
    def identity(**changes):
        options = {"model": "small", "api_key": "sk-1", "base_url": "http://u:pw1@127.0.0.1/v1"}
        return Matcher(OpenAIEmbeddings(**options | changes)).embedder_id

    assert identity().startswith("OpenAIEmbeddings:small#")
    assert identity() == identity(api_key="sk-2", base_url="http://u:pw2@127.0.0.1/v1")
    assert identity() == identity(max_retries=9, timeout=3, default_headers={"X-Key": "k"})
    others = [{"model": "large"}, {"dimensions": 64}, {"base_url": "http://127.0.0.1/v2"}]
    assert len({identity(), *(identity(**changes) for changes in others)}) == 4


def test_objects_without_a_model_name_still_differ():
    sizes = (8, 8, 16)
    assert len({Matcher(DeterministicFakeEmbedding(size=n)).embedder_id for n in sizes}) == 2
    assert len({Matcher(MockEmbedding(n)).embedder_id for n in sizes}) == 2
    functions = (lambda a, b: 1.0, lambda a, b: 0.5)
    assert len({Matcher(verifier=function).verifier_id for function in functions}) == 2


@pytest.mark.parametrize("role", ["embedder", "verifier"])
@pytest.mark.parametrize("wrong", [3, "", object(), OpenAIEmbeddings])
def test_a_wrong_model_fails_at_construction(role, wrong):
    with pytest.raises(ConfigurationError, match="Pass"):
        Matcher(**{role: wrong})


def test_only_other_models_need_the_extra(monkeypatch):
    monkeypatch.setattr(choice, "find_spec", lambda name: None)
    assert Matcher("all-MiniLM-L6-v2").embedder_id == DEFAULT_EMBEDDER
    with pytest.raises(MissingExtraError, match="sentence-transformers"):
        Matcher("another/model")


@pytest.mark.parametrize("vector", [[0.0, 0.0], [float("nan"), 1.0], [[1.0], [2.0]], [], "text"])
def test_an_unusable_vector_is_a_fault(vector):
    class Broken:
        def embed_query(self, text):
            return vector

    with pytest.raises(ModelError):
        Matcher(Broken()).embed("Is it open?")


def test_a_failed_load_is_retried_only_after_a_while(monkeypatch):
    outcomes = [OSError("offline"), "the model"]

    def load():
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    model = loading.Model("m", "m", load)
    for _ in range(3):
        with pytest.raises(ModelError, match="Could not load m: offline"):
            model.run(str)
    later = time.monotonic() + loading.RETRY_SECONDS
    monkeypatch.setattr(loading.time, "monotonic", lambda: later)
    assert model.run(str) == "the model"


def test_threads_get_the_same_scores_as_one_caller():
    def scores(pair):
        return Matcher().embed(pair[0]).tobytes(), Matcher().entailment(*pair)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(scores, PAIRS[:3] * 8)) == [scores(pair) for pair in PAIRS[:3]] * 8


def test_workers_that_start_together_share_one_export(tmp_path):
    program = """
from semcache_integrations.matching import Matcher
print(Matcher().embed("Is it open?")[0])
"""
    Matcher().warm_up()
    workers = [python(program, SEMCACHE_HOME=str(tmp_path)) for _ in range(3)]
    printed = {worker.communicate()[0].strip() for worker in workers}
    assert printed == {str(Matcher().embed("Is it open?")[0])}
    assert len([path for path in tmp_path.iterdir() if path.is_dir()]) == 1
    assert len({file.stat().st_mode for file in tmp_path.glob("*/*")}) == 1


def test_a_start_needs_no_torch_or_network_and_survives_a_fork():
    program = """
import os, signal, sys
environment = dict(os.environ)
sys.modules.update(dict.fromkeys(["torch", "transformers", "huggingface_hub", "onnx"]))
from semcache_integrations.matching import Matcher
before = Matcher().explain("Can I pay by card?", "Is it possible to pay by card?")
assert dict(os.environ) == environment
if os.fork() == 0:
    print(before == Matcher().explain("Can I pay by card?", "Is it possible to pay by card?"))
    signal.alarm(60)
else:
    print(os.wait()[1])
"""
    Matcher().warm_up()
    assert python(program).communicate(timeout=120)[0] == "True\n0\n"
