"""The public cross-encoder with a low-rank update: scoring, learning, and the file that ships."""

import os
import random
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch
from peft import LoraConfig, inject_adapter_in_model
from pytorch_optimizer import SOAP
from safetensors.torch import load_file, save
from sentence_transformers import CrossEncoder
from tokenizers import Tokenizer

from benchmarks.datasets import Pair
from semcache_integrations.matching.models.pairing import MARKS, encode_pair
from semcache_integrations.matching.models.published import BASE_VERIFIER, REVISIONS, UPDATE
from semcache_integrations.matching.models.tuned import TunedVerifier

from . import forward

RANK = 16
BATCH = 32
DECAY = 0.1
_WHOLE = ("LayerNorm", "token_type_embeddings", "classifier")
"""These are small, and are trained and saved whole."""


class Verifier:
    def __init__(self, start: Path | None = None) -> None:
        encoder = CrossEncoder(BASE_VERIFIER, revision=REVISIONS[BASE_VERIFIER])
        self._tokenizer = Tokenizer.from_str(encoder.tokenizer.backend_tokenizer.to_str())
        self._tokenizer.no_padding()
        self._device = encoder.device
        self._model = model = encoder.model.float().eval()
        body, width = model.deberta, model.config.hidden_size
        body.embeddings.token_type_embeddings = torch.nn.Embedding(MARKS, width)
        torch.nn.init.zeros_(body.embeddings.token_type_embeddings.weight)
        # One output, which starts as "entailment" against "neutral".
        labels, model.classifier = model.classifier, torch.nn.Linear(width, 1)
        for name, weight in labels.named_parameters():
            getattr(model.classifier, name).data = (weight[1:2] - weight[2:3]).detach() / 2
        linear = r".*encoder\.layer\.\d+\..*(_proj|dense)"
        inject_adapter_in_model(LoraConfig(r=RANK, lora_alpha=RANK, target_modules=linear), model)
        self._trained = {
            name.replace(".default", ""): weight.requires_grad_()
            for name, weight in model.to(self._device).named_parameters()
            if "lora_" in name or any(part in name for part in _WHOLE)
        }
        if start:
            for name, weight in load_file(start / UPDATE).items():
                self._trained[name].data.copy_(weight)
        low_rank = [weight for name, weight in self._trained.items() if "lora_" in name]
        whole = [weight for name, weight in self._trained.items() if "lora_" not in name]
        # From the same pairs it learns more than AdamW or Muon, for little more time.
        self._optimiser = SOAP(
            [
                {"params": low_rank, "pace": 1.0, "weight_decay": DECAY},
                {"params": whole, "pace": 0.2, "weight_decay": 0.0},
            ],
            betas=(0.9, 0.99),
            precondition_frequency=25,
            max_precondition_dim=width,
        )

    def log_odds(self, pairs: Sequence[Pair]) -> np.ndarray:
        return self._as_shipped(pairs) if self._device.type == "cpu" else self.in_torch(pairs)

    def in_torch(self, pairs: Sequence[Pair]) -> np.ndarray:
        scores = torch.empty(len(pairs), device=self._device)
        with torch.no_grad():
            for rows, inputs in self._batches(pairs, 512):
                scores[rows] = self._forward(inputs)
        return scores.cpu().numpy()

    def _as_shipped(self, pairs: Sequence[Pair]) -> np.ndarray:
        """On a CPU, the package's 8-bit graph scores three times as fast as torch."""
        with TemporaryDirectory() as folder, patch.dict(os.environ, SEMCACHE_HOME=folder):
            self.save(Path(folder))
            graph = TunedVerifier(Path(folder, UPDATE))
            with ThreadPoolExecutor(torch.get_num_threads()) as pool:
                scores = list(pool.map(lambda pair: graph.entailment(*pair[:2]), pairs))
        return torch.tensor(scores).logit(1e-6).numpy()

    def learn(self, pairs: Sequence[Pair], rates: Iterator[float], chance: random.Random) -> float:
        """One pass. Return the mean loss."""
        labels = torch.tensor([float(pair.same) for pair in pairs], device=self._device)
        batches = list(self._batches(pairs, BATCH))
        chance.shuffle(batches)
        total = torch.zeros((), device=self._device)
        for (rows, inputs), rate in zip(batches, rates, strict=False):
            for group in self._optimiser.param_groups:
                group["lr"] = rate * group["pace"]
            scores = self._forward(inputs)
            loss = torch.nn.functional.binary_cross_entropy_with_logits(scores, labels[rows])
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self._trained.values(), 1.0)
            self._optimiser.step()
            self._optimiser.zero_grad()
            total += loss.detach()
        return float(total) / len(batches)

    def shift(self, log_odds: float) -> None:
        self._model.classifier.bias.data += log_odds

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        weights = {name: weight.detach().half().cpu() for name, weight in self._trained.items()}
        (folder / UPDATE).write_bytes(save(weights))

    def _forward(self, inputs: torch.Tensor) -> torch.Tensor:
        ids, marks = inputs.to(self._device, non_blocking=True).unbind(-1)
        with torch.autocast("cuda", torch.bfloat16, enabled=self._device.type == "cuda"):
            return forward.log_odds(self._model, ids, marks)

    def _batches(self, pairs: Sequence[Pair], size: int) -> Iterator[tuple[list, torch.Tensor]]:
        """Pairs of like length go together, which spares most of the padding."""
        encoded = [np.transpose(encode_pair(self._tokenizer, *pair[:2])) for pair in pairs]
        order = sorted(range(len(pairs)), key=lambda row: len(encoded[row]))
        for at in range(0, len(order), size):
            rows = order[at : at + size]
            tensors = [torch.from_numpy(encoded[row]) for row in rows]
            yield rows, torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True)
