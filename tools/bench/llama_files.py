"""Llama models with random 4-bit weights, as ONNX for gcops and as GGUF for llama.cpp.

Both take 4.5 bits a weight: blocks of 32, each with a float16 scale. The ONNX graph has the
operators that onnxruntime-genai's model builder emits.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import onnx
from onnx import helper, parser

BLOCK, MAX_POSITIONS, ROPE_BASE, EPSILON = 32, 8192, 10_000, 1e-5
NIBBLE_DEVIATION = 4.6  # of a uniform draw from 0 to 15
DRAWS = 65_537  # then the values repeat, since drawing billions would take minutes


class Llama(NamedTuple):
    layers: int
    width: int
    heads: int
    kv_heads: int
    hidden: int
    vocabulary: int

    @property
    def head_size(self) -> int:
        return self.width // self.heads

    @property
    def kv_width(self) -> int:
        return self.kv_heads * self.head_size


SIZES = {
    "toy": Llama(2, 128, 4, 2, 256, 1024),  # for a CPU device
    "135m": Llama(30, 576, 9, 3, 1536, 49_152),  # SmolLM2
    "1b": Llama(16, 2048, 32, 8, 8192, 128_256),  # Llama 3.2
    "8b": Llama(32, 4096, 32, 8, 14_336, 128_256),  # Llama 3.1
}
rng = np.random.default_rng(0)


def random_halves(shape: tuple[int, ...], deviation: float) -> np.ndarray:
    return np.resize(rng.normal(0, deviation, DRAWS).astype(np.float16), shape)


def random_blocks(outputs: int, inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """The nibbles and the scales of a matrix that keeps its input's variance."""
    blocks = outputs, inputs // BLOCK
    nibbles = np.resize(rng.integers(256, size=DRAWS, dtype=np.uint8), (*blocks, BLOCK // 2))
    return nibbles, random_halves(blocks, inputs**-0.5 / NIBBLE_DEVIATION)


class _Weights:
    """Initializers whose bytes go straight to a file."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.tensors: list[onnx.TensorProto] = []

    def add(self, name: str, values: np.ndarray) -> None:
        place = {
            "location": Path(self._file.name).name,
            "offset": self._file.tell(),
            "length": values.nbytes,
        }
        self.tensors.append(
            onnx.TensorProto(
                name=name,
                dims=values.shape,
                data_type=helper.np_dtype_to_tensor_dtype(values.dtype),
                data_location=onnx.TensorProto.EXTERNAL,
                external_data=[{"key": key, "value": str(x)} for key, x in place.items()],
            )
        )
        self._file.write(values.data)

    def product(self, result: str, source: str, outputs: int, inputs: int) -> str:
        """Adds a matrix, and returns the node that multiplies by it."""
        nibbles, scales = random_blocks(outputs, inputs)
        self.add(f"{result}_nibbles", nibbles)
        self.add(f"{result}_scales", scales)
        return f"""{result} = com.microsoft.MatMulNBits
            <K = {inputs}, N = {outputs}, bits = 4, block_size = {BLOCK}>
            ({source}, {result}_nibbles, {result}_scales)"""


def _layer(model: Llama, weights: _Weights, n: int) -> str:
    """From `stream{n}` and its norm `x{n}`, to those of the next layer."""
    width, hidden = model.width, model.hidden
    add_and_norm = f"com.microsoft.SkipSimplifiedLayerNormalization <epsilon = {EPSILON:f}>"
    return f"""
        {weights.product(f"qkv{n}", f"x{n}", width + 2 * model.kv_width, width)}
        heads{n}, present_key{n}, present_value{n} = com.microsoft.GroupQueryAttention
            <num_heads = {model.heads}, kv_num_heads = {model.kv_heads}, do_rotary = 1>
            (qkv{n}, "", "", past_key{n}, past_value{n}, last_position, total, cos, sin)
        {weights.product(f"attended{n}", f"heads{n}", width, width)}
        y{n}, "", "", middle{n} = {add_and_norm} (stream{n}, attended{n}, gain)
        {weights.product(f"gate{n}", f"y{n}", hidden, width)}
        {weights.product(f"up{n}", f"y{n}", hidden, width)}
        sigmoid{n} = Sigmoid(gate{n})
        silu{n} = Mul(gate{n}, sigmoid{n})
        gated{n} = Mul(silu{n}, up{n})
        {weights.product(f"down{n}", f"gated{n}", width, hidden)}
        x{n + 1}, "", "", stream{n + 1} = {add_and_norm} (middle{n}, down{n}, gain)"""


def write_onnx(model: Llama, path: Path) -> None:
    """Its weights go beside it, in `path` with the ending .data."""

    def caches(tense: str) -> str:
        kind = f"float16[batch, {model.kv_heads}, {tense}_length, {model.head_size}]"
        names = (f"{tense}_{part}{n}" for n in range(model.layers) for part in ("key", "value"))
        return ", ".join(f"{kind} {name}" for name in names)

    frequencies = ROPE_BASE ** -np.linspace(0, 1, model.head_size // 2, endpoint=False)
    angles = np.arange(MAX_POSITIONS)[:, None] * frequencies
    with path.with_suffix(".data").open("wb") as file:
        weights = _Weights(file)
        weights.add("embeddings", random_halves((model.vocabulary, model.width), 1))
        weights.add("gain", np.ones(model.width, np.float16))
        weights.add("cos", np.cos(angles).astype(np.float16))
        weights.add("sin", np.sin(angles).astype(np.float16))
        text = f"""<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
        llama (int64[batch, length] ids, int64[batch, total_length] mask, {caches("past")})
            => (float16[batch, length, {model.vocabulary}] logits, {caches("present")})
        <int64[1] axes = {{1}}, int64 one = {{1}}> {{
            valid = ReduceSum <keepdims = 0> (mask, axes)
            last = Sub(valid, one)
            last_position = Cast <to = {onnx.TensorProto.INT32}> (last)
            mask_shape = Shape(mask)
            mask_length = Gather(mask_shape, one)
            total = Cast <to = {onnx.TensorProto.INT32}> (mask_length)
            stream0 = Gather(embeddings, ids)
            x0 = SimplifiedLayerNormalization <epsilon = {EPSILON:f}> (stream0, gain)
            {"".join(_layer(model, weights, n) for n in range(model.layers))}
            {weights.product("logits", f"x{model.layers}", model.vocabulary, model.width)}
        }}"""
    proto = parser.parse_model(text)
    proto.graph.initializer.extend(weights.tensors)
    path.write_bytes(proto.SerializeToString())


def _gguf_matrices(model: Llama) -> Iterator[tuple[str, int, int]]:
    width = model.width
    yield "token_embd", model.vocabulary, width
    yield "output", model.vocabulary, width
    for n in range(model.layers):
        for name in ("attn_q", "attn_output"):
            yield f"blk.{n}.{name}", width, width
        for name in ("attn_k", "attn_v"):
            yield f"blk.{n}.{name}", model.kv_width, width
        for name in ("ffn_gate", "ffn_up"):
            yield f"blk.{n}.{name}", model.hidden, width
        yield f"blk.{n}.ffn_down", width, model.hidden


def write_gguf(model: Llama, path: Path) -> None:
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_float32("llama.attention.layer_norm_rms_epsilon", EPSILON)
    for key, value in {
        "block_count": model.layers,
        "embedding_length": model.width,
        "feed_forward_length": model.hidden,
        "vocab_size": model.vocabulary,
        "context_length": MAX_POSITIONS,
        "attention.head_count": model.heads,
        "attention.head_count_kv": model.kv_heads,
    }.items():
        writer.add_uint32(f"llama.{key}", value)

    by_shape: dict[tuple[int, int], np.ndarray] = {}
    for name, outputs, inputs in _gguf_matrices(model):
        if (outputs, inputs) not in by_shape:
            nibbles, scales = random_blocks(outputs, inputs)
            blocks = np.concatenate([scales[..., None].view(np.uint8), nibbles], axis=-1)
            by_shape[outputs, inputs] = blocks.reshape(outputs, -1)
        q4 = gguf.GGMLQuantizationType.Q4_0
        writer.add_tensor(f"{name}.weight", by_shape[outputs, inputs], raw_dtype=q4)
    norms = (f"blk.{n}.{part}_norm" for n in range(model.layers) for part in ("attn", "ffn"))
    for name in ("output_norm", *norms):
        writer.add_tensor(f"{name}.weight", np.ones(model.width, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
