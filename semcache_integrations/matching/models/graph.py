"""Writes the default models as ONNX graphs, straight from their published weights.

A traced export needs torch, and keeps work that unpadded text never needs: masks, and DeBERTa's
projections of its position table, which are constants. These graphs take token ids and return the
result. A run holds one question or one pair, so no score depends on other requests.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

Array = NDArray[Any]
_RUNTIME = "com.microsoft"
# Without VNNI, x86 adds two products in 16 bits. 2 * 255 * 63 fits; a full 127 would saturate.
_LEVELS = 63


def write_embedder(folder: Path, target: Path) -> None:
    """BERT, then the mean of its tokens."""
    graph = _Graph(folder)
    table = graph.weights["embeddings.position_embeddings.weight"]
    table = table + graph.weights["embeddings.token_type_embeddings.weight"][0]
    x = graph.norm(graph.words("embeddings"), graph.op("Gather", table, graph.steps), "embeddings")
    for number in range(graph.layers):
        layer = f"encoder.layer.{number}"
        names = [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")]
        query, key, value = graph.heads(x, names, scale=graph.head_size**-0.5)
        x = graph.rest_of_layer(x, graph.dot(query, key), value, layer)
    graph.save(graph.op("ReduceMean", x, axes=[1], keepdims=0), target)


def write_verifier(folder: Path, update: Path, target: Path) -> None:
    """DeBERTa v3 with a trained update, then the probability that one answer serves both."""
    graph = _Graph(folder)
    _apply(update, graph.weights)
    offsets = _relative_positions(graph)
    scale = (3 * graph.head_size) ** -0.5
    # Only the offsets that this length can reach take part.
    longest = _ints(graph.config["max_position_embeddings"])
    reach = graph.op("Sub", longest, graph.length), graph.op("Add", longest - 1, graph.length)
    column = graph.op("Unsqueeze", graph.op("Add", graph.steps, graph.length), _ints(1))
    offset = graph.op("Sub", column, graph.op("Add", graph.steps, np.int64(1)))
    by_query = graph.op("Expand", offset, _ints(1, graph.head_count, 1, 1))
    by_key = graph.op("Transpose", by_query, perm=[0, 1, 3, 2])

    def towards_positions(content: str, projection: str, factor: float, index: str) -> str:
        weight, bias = graph.layer(projection)
        table = ((offsets @ weight.T + bias) * factor).reshape(len(offsets), graph.head_count, -1)
        near = graph.op("Slice", table.transpose(1, 0, 2), *reach, _ints(1))
        return graph.op("GatherElements", graph.dot(content, near), index, axis=3)

    prefix = "deberta.embeddings"
    marks = graph.op("Gather", graph.weights[f"{prefix}.token_type_embeddings.weight"], "marks")
    x = graph.norm(graph.words(prefix), marks, prefix)
    for number in range(graph.layers):
        layer = f"deberta.encoder.layer.{number}"
        names = [f"{layer}.attention.self.{part}_proj" for part in ("query", "key", "value")]
        query, key, value = graph.heads(x, names, scale)
        from_keys = towards_positions(key, names[0], scale, by_key)
        scores = graph.op(
            "Sum",
            graph.dot(query, key),
            towards_positions(query, names[1], 1.0, by_query),
            graph.op("Transpose", from_keys, perm=[0, 1, 3, 2]),
        )
        if number == graph.layers - 1:
            # The classifier reads the first token alone.
            x = graph.op("Slice", x, _ints(0), _ints(1), _ints(1))
            scores = graph.op("Slice", scores, _ints(0), _ints(1), _ints(2))
        x = graph.rest_of_layer(x, scores, value, layer)
    x = graph.op("Gemm", graph.op("Flatten", x), *graph.layer("pooler.dense"), transB=1)
    x = graph.op("Gemm", graph.op("Gelu", x, domain=_RUNTIME), *graph.layer("classifier"), transB=1)
    graph.save(graph.op("Sigmoid", x), target, "marks")


def _apply(update: Path, weights: dict[str, Array]) -> None:
    """Add the low-rank products, and replace the rest."""
    changes = {name: value.astype(np.float32) for name, value in load_file(update).items()}
    for name, value in changes.items():
        if ".lora_A" in name:
            weights[name.replace(".lora_A", "")] += changes[name.replace("_A.", "_B.")] @ value
        elif ".lora_B" not in name:
            weights[name] = value


def _ints(*values: int) -> Array:
    return np.array(values, np.int64)


def _relative_positions(graph: "_Graph") -> Array:
    """DeBERTa's embedding of each offset between two tokens, from the most negative up."""
    longest, buckets = graph.config["max_position_embeddings"], graph.config["position_buckets"]
    offset, linear = np.arange(1 - longest, longest), buckets // 2
    far = np.log(np.maximum(abs(offset), linear) / linear) / np.log((longest - 1) / linear)
    logarithmic = np.sign(offset) * (np.ceil(far * (linear - 1)) + linear)
    bucket = np.where(abs(offset) <= linear, offset, logarithmic).astype(int)
    table = graph.weights["deberta.encoder.rel_embeddings.weight"][bucket + buckets]
    table = table - table.mean(1, keepdims=True)
    table /= np.sqrt(table.var(1, keepdims=True) + graph.config["layer_norm_eps"])
    gain, shift = graph.layer("deberta.encoder.LayerNorm")
    normalised: Array = table * gain + shift
    return normalised


class _Graph:
    """A transformer encoder under construction. A method returns the name of its result."""

    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_bytes())
        self.weights: dict[str, Array] = load_file(folder / "model.safetensors")
        self.layers: int = self.config["num_hidden_layers"]
        self.head_count: int = self.config["num_attention_heads"]
        self.head_size: int = self.config["hidden_size"] // self.head_count
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._spreads: dict[str, Array] = {}
        self.length = self.op("Shape", "ids", start=1)
        self.steps = self.op("Range", np.int64(0), self.op("Squeeze", self.length), np.int64(1))

    def op(self, kind: str, *inputs: str | Array | np.generic, **attributes: Any) -> str:
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        result = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def _constant(self, value: Array | np.generic) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def layer(self, name: str) -> tuple[Array, Array]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def words(self, prefix: str) -> str:
        table = self.weights[f"{prefix}.word_embeddings.weight"].astype(np.float16)
        return self.op("Cast", self.op("Gather", table, "ids"), to=TensorProto.FLOAT)

    def dot(self, a: str, b: str) -> str:
        return self.op("FusedMatMul", a, b, domain=_RUNTIME, transB=1)

    def norm(self, x: str, residual: str, owner: str) -> str:
        gain, shift = self.layer(f"{owner}.LayerNorm")
        epsilon = self.config["layer_norm_eps"]
        result = self.op(
            "LayerNormalization", self.op("Add", x, residual), gain, shift, epsilon=epsilon
        )
        self._spreads[result] = 3 * abs(gain) + abs(shift)
        return result

    def dense(self, x: str, weight: Array, bias: Array) -> str:
        """In 8 bits, with a scale for each output."""
        if x in self._spreads:
            # A few channels of a norm are far wider than the rest. Share that with the weights.
            balance = np.sqrt(self._spreads[x] / abs(weight).max(0))
            x, weight = self.op("Mul", x, 1 / balance), weight * balance
        scales = np.maximum(abs(weight).max(1), 1e-12) / _LEVELS
        levels = np.rint(weight / scales[:, None]).astype(np.int8).T
        return self.op("DynamicQuantizeMatMul", x, levels, scales, "", bias, domain=_RUNTIME)

    def heads(self, x: str, names: list[str], scale: float) -> list[str]:
        """Queries, keys and values from one product. The queries carry the attention's scale."""
        weight, bias = (
            np.concatenate(parts) for parts in zip(*map(self.layer, names), strict=True)
        )
        weight[: len(weight) // 3] *= scale
        bias[: len(bias) // 3] *= scale
        split = self.op("Reshape", self.dense(x, weight, bias), _ints(0, 0, -1, self.head_size))
        split = self.op("Transpose", split, perm=[0, 2, 1, 3])
        parts = [f"{split}_{part}" for part in range(3)]
        self._nodes.append(helper.make_node("Split", [split], parts, axis=1))
        return parts

    def rest_of_layer(self, x: str, scores: str, value: str, layer: str) -> str:
        """Everything after the attention scores, which BERT and DeBERTa share."""
        mixed = self.op("MatMul", self.op("Softmax", scores), value)
        mixed = self.op("Reshape", self.op("Transpose", mixed, perm=[0, 2, 1, 3]), _ints(0, 0, -1))
        mixed = self.dense(mixed, *self.layer(f"{layer}.attention.output.dense"))
        x = self.norm(mixed, x, f"{layer}.attention.output")
        wide = self.dense(x, *self.layer(f"{layer}.intermediate.dense"))
        wide = self.op("Gelu", wide, domain=_RUNTIME)
        # Here a few tokens are far larger than the rest, so each gets a scale of its own.
        peak = self.op("Max", self.op("ReduceMax", wide, axes=[2]), np.float32(1))
        weight, bias = self.layer(f"{layer}.output.dense")
        narrow = self.dense(self.op("Div", wide, peak), weight, np.zeros_like(bias))
        return self.norm(self.op("Mul", narrow, peak), self.op("Add", x, bias), f"{layer}.output")

    def save(self, result: str, target: Path, *more_inputs: str) -> None:
        shape = ["rows", "tokens"]
        graph = helper.make_graph(
            self._nodes,
            "encoder",
            [
                helper.make_tensor_value_info(n, TensorProto.INT64, shape)
                for n in ("ids", *more_inputs)
            ],
            [helper.make_tensor_value_info(result, TensorProto.FLOAT, None)],
            self._constants,
        )
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=8)
        # Weights in a file of their own are mapped, so workers share them and start sooner.
        onnx.save(model, target, save_as_external_data=True, location="weights")
