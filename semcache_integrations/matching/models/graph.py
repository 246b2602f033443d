"""Writes the default models as ONNX graphs, straight from their published weights.

A traced export needs torch, and keeps work that one unpadded sequence never needs: masks, a batch
axis, and DeBERTa's projections of its position table, which are constants. These graphs take
token ids and return the result, so a text's score can't depend on its neighbours in a batch.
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
    positions = graph.op("Range", np.int64(0), graph.length, np.int64(1))
    table = graph.weights["embeddings.position_embeddings.weight"]
    table = table + graph.weights["embeddings.token_type_embeddings.weight"][0]
    x = graph.op("Add", graph.words("embeddings"), graph.op("Gather", table, positions))
    x = graph.norm(x, "embeddings.LayerNorm")
    for number in range(graph.layers):
        layer = f"encoder.layer.{number}"
        query, key, value = (
            graph.heads(graph.dense(x, f"{layer}.attention.self.{part}"))
            for part in ("query", "key", "value")
        )
        scores = graph.op("FusedMatMul", query, key, domain=_RUNTIME, transB=1)
        x = graph.rest_of_layer(x, scores, graph.head_size**-0.5, value, layer)
    graph.save(graph.op("ReduceMean", x, axes=[0], keepdims=0), target)


def write_verifier(folder: Path, target: Path) -> None:
    """DeBERTa v3, then the probability of each label."""
    graph = _Graph(folder)
    offsets = _relative_positions(graph)
    # Only the offsets that this length can reach take part.
    longest = np.array([graph.config["max_position_embeddings"]])
    length = graph.op("Shape", "ids")
    reach = graph.op("Sub", longest, length), graph.op("Add", longest - 1, length), np.array([1])
    steps = graph.op("Range", np.int64(0), graph.length, np.int64(1))
    column = graph.op("Unsqueeze", graph.op("Add", steps, graph.length), np.array([1]))
    offset = graph.op("Sub", column, graph.op("Add", steps, np.int64(1)))
    by_query = graph.op("Expand", offset, np.array([graph.head_count, 1, 1]))
    by_key = graph.op("Transpose", by_query, perm=[0, 2, 1])

    def towards_positions(content: str, projection: str, index: str) -> str:
        table = offsets @ graph.weights[f"{projection}.weight"].T
        table += graph.weights[f"{projection}.bias"]
        table = table.reshape(len(table), graph.head_count, -1).transpose(1, 0, 2)
        near = graph.op("Slice", table, *reach)
        scores = graph.op("FusedMatMul", content, near, domain=_RUNTIME, transB=1)
        return graph.op("GatherElements", scores, index, axis=2)

    x = graph.norm(graph.words("deberta.embeddings"), "deberta.embeddings.LayerNorm")
    first = np.array([0]), np.array([1])
    for number in range(graph.layers):
        layer = f"deberta.encoder.layer.{number}"
        names = [f"{layer}.attention.self.{part}_proj" for part in ("query", "key", "value")]
        key, value = (graph.heads(graph.dense(x, name)) for name in names[1:])
        if number == graph.layers - 1:
            # The classifier reads the first token alone.
            x = graph.op("Slice", x, *first, np.array([0]))
            by_query = graph.op("Slice", by_query, *first, np.array([1]))
            by_key = graph.op("Slice", by_key, *first, np.array([2]))
        query = graph.heads(graph.dense(x, names[0]))
        scores = graph.op(
            "Sum",
            graph.op("FusedMatMul", query, key, domain=_RUNTIME, transB=1),
            towards_positions(query, names[1], by_query),
            graph.op("Transpose", towards_positions(key, names[0], by_key), perm=[0, 2, 1]),
        )
        x = graph.rest_of_layer(x, scores, (3 * graph.head_size) ** -0.5, value, layer)
    x = graph.op("Gelu", graph.exact_dense(x, "pooler.dense"), domain=_RUNTIME)
    graph.save(graph.op("Softmax", graph.exact_dense(x, "classifier")), target)


def _relative_positions(graph: "_Graph") -> Array:
    """DeBERTa's embedding of each offset between two tokens, from the most negative up."""
    longest, buckets = graph.config["max_position_embeddings"], graph.config["position_buckets"]
    offset, linear = np.arange(1 - longest, longest), buckets // 2
    far = np.log(np.maximum(abs(offset), linear) / linear) / np.log((longest - 1) / linear)
    bucket = np.where(
        abs(offset) <= linear, offset, np.sign(offset) * (np.ceil(far * (linear - 1)) + linear)
    )
    table = graph.weights["deberta.encoder.rel_embeddings.weight"]
    table = table - table.mean(1, keepdims=True)
    table /= np.sqrt(table.var(1, keepdims=True) + graph.config["layer_norm_eps"])
    table *= graph.weights["deberta.encoder.LayerNorm.weight"]
    table += graph.weights["deberta.encoder.LayerNorm.bias"]
    rows: Array = table[bucket.astype(int) + buckets]
    return rows


class _Graph:
    """A transformer encoder under construction. Each method returns the name of its result."""

    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_bytes())
        self.weights: dict[str, Array] = load_file(folder / "model.safetensors")
        self.layers: int = self.config["num_hidden_layers"]
        self.head_count: int = self.config["num_attention_heads"]
        self.head_size: int = self.config["hidden_size"] // self.head_count
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._scaled: dict[str, tuple[str, str]] = {}
        self.length = self.op("Size", "ids")

    def op(self, kind: str, *inputs: str | Array | np.generic, **attributes: Any) -> str:
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        result = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def _constant(self, value: Array | np.generic) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def words(self, prefix: str) -> str:
        table = self.weights[f"{prefix}.word_embeddings.weight"].astype(np.float16)
        return self.op("Cast", self.op("Gather", table, "ids"), to=TensorProto.FLOAT)

    def norm(self, x: str, name: str) -> str:
        scale, shift = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.op("LayerNormalization", x, scale, shift, epsilon=self.config["layer_norm_eps"])

    def heads(self, x: str) -> str:
        split = self.op("Reshape", x, np.array([-1, self.head_count, self.head_size]))
        return self.op("Transpose", split, perm=[1, 0, 2])

    def exact_dense(self, x: str, name: str) -> str:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.op("Gemm", x, weight, bias, transB=1)

    def dense(self, x: str, name: str) -> str:
        """In 8 bits, with a scale for each token and each output: a few tokens hold outliers."""
        weight = self.weights[f"{name}.weight"]
        scales = np.maximum(abs(weight).max(1), 1e-12) / _LEVELS
        levels = np.rint(weight / scales[:, None]).astype(np.int8).T
        if x not in self._scaled:
            peak = self.op("ReduceMax", self.op("Abs", x), axes=[1])
            self._scaled[x] = self.op("Div", x, peak), peak
        scaled, peak = self._scaled[x]
        product = self.op("DynamicQuantizeMatMul", scaled, levels, scales, domain=_RUNTIME)
        return self.op("Add", self.op("Mul", product, peak), self.weights[f"{name}.bias"])

    def rest_of_layer(self, x: str, scores: str, scale: float, value: str, layer: str) -> str:
        """Everything after the attention scores, which BERT and DeBERTa share."""
        attention = self.op("Softmax", self.op("Mul", scores, np.float32(scale)))
        mixed = self.op("Transpose", self.op("MatMul", attention, value), perm=[1, 0, 2])
        mixed = self.op("Reshape", mixed, np.array([-1, self.config["hidden_size"]]))
        x = self.op("Add", self.dense(mixed, f"{layer}.attention.output.dense"), x)
        x = self.norm(x, f"{layer}.attention.output.LayerNorm")
        wide = self.op("Gelu", self.dense(x, f"{layer}.intermediate.dense"), domain=_RUNTIME)
        x = self.op("Add", self.dense(wide, f"{layer}.output.dense"), x)
        return self.norm(x, f"{layer}.output.LayerNorm")

    def save(self, result: str, target: Path) -> None:
        graph = helper.make_graph(
            self._nodes,
            "encoder",
            [helper.make_tensor_value_info("ids", TensorProto.INT64, ["tokens"])],
            [helper.make_tensor_value_info(result, TensorProto.FLOAT, None)],
            self._constants,
        )
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=8)
        # Weights in a file of their own are mapped, so workers share them and start sooner.
        onnx.save(model, target, save_as_external_data=True, location="weights")
