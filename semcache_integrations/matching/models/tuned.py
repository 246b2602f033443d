"""The default models, on ONNX Runtime. Nothing here imports torch."""

import os
import shutil
import threading
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...types import Reason
from .window import unreadable

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_VERIFIER = "cross-encoder/nli-deberta-v3-xsmall"

# Stored vectors and the default thresholds rest on these very weights.
REVISIONS = {
    DEFAULT_EMBEDDER: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    DEFAULT_VERIFIER: "a150876415327c80daeff35ca6f68f5ed8cf5c24",
}
_GRAPH_VERSION = 3
"""Raise it with any change to graph.py, so that users' exports are made again."""
_importing = threading.Lock()


class TunedEmbedder:
    def __init__(self) -> None:
        self._tokenizer, self._session = _open(DEFAULT_EMBEDDER)
        self._unknown = self._tokenizer.token_to_id("[UNK]")

    def unreadable(self, text: str) -> Reason | None:
        return unreadable(self._tokenizer.encode(text).ids, 256, self._unknown)

    def embed(self, text: str) -> NDArray[np.float32]:
        return _run(self._session, [self._tokenizer.encode(text).ids]).ravel()


class TunedVerifier:
    multilingual = False

    def __init__(self) -> None:
        self._tokenizer, self._session = _open(DEFAULT_VERIFIER)

    def entailment(self, a: str, b: str) -> float:
        # Both orders have the same length, so they share one pass over the weights unpadded.
        rows = [self._tokenizer.encode(a, b).ids, self._tokenizer.encode(b, a).ids]
        if len(rows[0]) > 512:
            return 0.0
        _contradiction, entailment, _neutral = _run(self._session, rows).T
        return float(entailment.min())


def _run(session: Any, rows: list[list[int]]) -> NDArray[np.float32]:
    result: NDArray[np.float32] = session.run(None, {"ids": np.array(rows, np.int64)})[0]
    return result


def _runtime() -> Any:
    """Import ONNX Runtime without its telemetry, and leave the environment as it was.

    The telemetry reports to Microsoft, from a thread that hangs or aborts a forked child at exit.
    """
    switch = "ORT_DISABLE_TELEMETRY"
    with _importing:
        ours = switch not in os.environ
        os.environ.setdefault(switch, "1")
        try:
            import onnxruntime
        finally:
            if ours:
                del os.environ[switch]
    return onnxruntime


def _open(name: str) -> tuple[Any, Any]:
    from tokenizers import Tokenizer

    onnxruntime = _runtime()
    folder = exported(name)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    # A "[SEP]" that a user types is text.
    tokenizer.encode_special_tokens = True
    # With no thread pool there is nothing to spin, to lose in a fork, or to starve the host.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False
    session = onnxruntime.InferenceSession(
        str(folder / "model.onnx"), options, providers=["CPUExecutionProvider"]
    )
    return tokenizer, session


def models_folder() -> Path:
    if chosen := os.environ.get("SEMCACHE_HOME"):
        return Path(chosen).expanduser()
    cache = os.environ.get("HF_HOME") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(cache).expanduser() / "semcache"


def exported(name: str) -> Path:
    """Return the model's folder, which the first caller on a machine downloads and writes."""
    folder = models_folder() / f"{name.split('/')[1]}-{REVISIONS[name][:8]}-v{_GRAPH_VERSION}"
    if folder.exists():
        return folder

    from filelock import FileLock
    from huggingface_hub import hf_hub_download

    from .graph import write_embedder, write_verifier

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if folder.exists():
            return folder
        for file in ("config.json", "tokenizer.json", "model.safetensors"):
            source = Path(hf_hub_download(name, file, revision=REVISIONS[name])).parent
        draft = Path(f"{folder}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        write = write_embedder if name == DEFAULT_EMBEDDER else write_verifier
        write(source, draft / "model.onnx")
        shutil.copyfile(source / "tokenizer.json", draft / "tokenizer.json")
        # onnx keeps the weights private, but an image is often built and run by different users.
        shutil.copymode(draft / "model.onnx", draft / "weights")
        for path in draft.iterdir():
            with path.open("r+b") as written:
                os.fsync(written.fileno())
        return draft.rename(folder)
