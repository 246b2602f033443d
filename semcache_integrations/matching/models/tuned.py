"""The default models, on ONNX Runtime. Nothing here imports torch."""

import hashlib
import os
import shutil
import threading
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import ModelError
from ...types import Reason
from .pairing import encode_pair
from .published import BASE_VERIFIER, DEFAULT_EMBEDDER, REVISIONS
from .window import unreadable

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
        return _run(self._session, ids=self._tokenizer.encode(text).ids)


class TunedVerifier:
    multilingual = False

    def __init__(self, update: Path) -> None:
        self._tokenizer, self._session = _open(BASE_VERIFIER, update)

    def entailment(self, a: str, b: str) -> float:
        ids, marks = encode_pair(self._tokenizer, a, b)
        return 0.0 if len(ids) > 512 else float(_run(self._session, ids=ids, marks=marks)[0])


def _run(session: Any, **rows: list[int]) -> NDArray[np.float32]:
    inputs = {name: np.array([row], np.int64) for name, row in rows.items()}
    result: NDArray[np.float32] = session.run(None, inputs)[0].ravel()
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


def _open(name: str, update: Path | None = None) -> tuple[Any, Any]:
    from tokenizers import Tokenizer

    onnxruntime = _runtime()
    folder = exported(name, update)
    # With no thread pool there is nothing to spin, to lose in a fork, or to starve the host.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False
    try:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        session = onnxruntime.InferenceSession(
            str(folder / "model.onnx"), options, providers=["CPUExecutionProvider"]
        )
    except Exception as error:
        raise ModelError(
            f"The model in {folder} is damaged. Delete that folder, and it is made again."
        ) from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    # A "[SEP]" that a user types is text.
    tokenizer.encode_special_tokens = True
    return tokenizer, session


def models_folder() -> Path:
    if chosen := os.environ.get("SEMCACHE_HOME"):
        return Path(chosen).expanduser()
    cache = os.environ.get("HF_HOME") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(cache).expanduser() / "semcache"


def exported(name: str, update: Path | None = None) -> Path:
    """Return the model's folder, which the first caller on a machine downloads and writes."""
    version = hashlib.sha256(update.read_bytes()).hexdigest() if update else REVISIONS[name]
    folder = models_folder() / f"{name.split('/')[1]}-{version[:8]}-v{_GRAPH_VERSION}"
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
        if update:
            write_verifier(source, update, draft / "model.onnx")
        else:
            write_embedder(source, draft / "model.onnx")
        shutil.copyfile(source / "tokenizer.json", draft / "tokenizer.json")
        # onnx keeps the weights private, but an image is often built and run by different users.
        shutil.copymode(draft / "model.onnx", draft / "weights")
        for path in draft.iterdir():
            with path.open("r+b") as written:
                os.fsync(written.fileno())
        return draft.rename(folder)
