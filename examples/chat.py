"""Builds SmolLM2-135M-Instruct with 4-bit weights, and streams its answer to a question.

    python examples/chat.py "Why is the sky blue?"

Needs huggingface_hub and tokenizers 1.0 or later. The first run downloads 270 MB.
"""

import json
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import gcops.onnxruntime

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
LAYERS, HEADS, KV_HEADS, HEAD, ROPE_BASE, END = 30, 9, 3, 64, 1e5, 2
BLOCK, CONTEXT = 32, 1024


def checkpoint():
    """A safetensors file is the length of a header, that header in JSON, and the data."""
    data = Path(hf_hub_download(REPOSITORY, "model.safetensors")).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    for name, entry in json.loads(data[8:start]).items():
        if name != "__metadata__":
            count, offset = np.prod(entry["shape"]), start + entry["data_offsets"][0]
            values = np.frombuffer(data, ml_dtypes.bfloat16, count, offset).reshape(entry["shape"])
            yield name.removeprefix("model.").removesuffix(".weight"), values.astype(np.float32)


def quantized(matrix):
    """Two levels to a byte, and for each block a scale that puts its largest value at -8."""
    blocks = matrix.reshape(len(matrix), -1, BLOCK)
    scales = np.take_along_axis(blocks, np.abs(blocks).argmax(-1, keepdims=True), -1) / -8
    levels = np.clip(np.rint(blocks / scales) + 8, 0, 15).astype(np.uint8)
    return levels[..., ::2] | levels[..., 1::2] << 4, scales[..., 0]


def build():
    """The model in ONNX, with the operators that onnxruntime's own builder uses."""
    weights, nodes, constants = dict(checkpoint()), [], []

    def constant(array):
        constants.append(onnx.numpy_helper.from_array(array, f"c{len(constants)}"))
        return constants[-1].name

    def node(operator, *inputs, more=(), **attributes):
        domain, _, kind = operator.rpartition(".")
        outputs = [f"t{len(nodes)}", *more]
        nodes.append(onnx.helper.make_node(kind, inputs, outputs, domain=domain, **attributes))
        return outputs[0]

    def norm(x, name):
        return node("SimplifiedLayerNormalization", x, constant(weights[name]), epsilon=1e-5)

    def linear(x, *names):
        n, k = (matrix := np.concatenate([weights[name] for name in names])).shape
        packed = map(constant, quantized(matrix))
        return node("com.microsoft.MatMulNBits", x, *packed, K=k, N=n, bits=4, block_size=BLOCK)

    angles = np.outer(np.arange(CONTEXT), ROPE_BASE ** -(np.arange(0, HEAD, 2) / HEAD))
    rotary = [constant(f(angles).astype(np.float32)) for f in (np.cos, np.sin)]
    x, caches = node("Gather", constant(weights["embed_tokens"]), "tokens"), []
    for layer in (f"layers.{n}." for n in range(LAYERS)):
        caches += [layer + "keys", layer + "values"]
        qkv = linear(
            norm(x, layer + "input_layernorm"), *(f"{layer}self_attn.{c}_proj" for c in "qkv")
        )
        inputs = qkv, "", "", *caches[-2:], "last", "total", *rotary
        options = {"num_heads": HEADS, "kv_num_heads": KV_HEADS, "do_rotary": 1}
        updated = [f"new.{name}" for name in caches[-2:]]
        y = node("com.microsoft.GroupQueryAttention", *inputs, more=updated, **options)
        x = node("Add", x, linear(y, layer + "self_attn.o_proj"))
        y = norm(x, layer + "post_attention_layernorm")
        gate, up = linear(y, layer + "mlp.gate_proj"), linear(y, layer + "mlp.up_proj")
        y = node("Mul", node("Mul", gate, node("Sigmoid", gate)), up)
        x = node("Add", x, linear(y, layer + "mlp.down_proj"))
    final = node("Gather", x, constant(np.array([-1])), axis=1)
    choice = node("ArgMax", linear(norm(final, "norm"), "embed_tokens"), axis=-1, keepdims=0)

    declare, types = onnx.helper.make_tensor_value_info, onnx.TensorProto
    cache = types.FLOAT, [1, KV_HEADS, CONTEXT, HEAD]
    inputs = [declare("tokens", types.INT64, [1, "count"]), declare("last", types.INT32, [1])]
    inputs += [declare("total", types.INT32, []), *(declare(name, *cache) for name in caches)]
    outputs = [declare(choice, types.INT64, [1, 1]), *(declare(f"new.{x}", *cache) for x in caches)]
    graph = onnx.helper.make_graph(nodes, "SmolLM2", inputs, outputs, constants)
    opsets = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid("com.microsoft", 1)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def generate(model, prompt, ort=gcops.onnxruntime, where="vulkan"):
    """Yields the likeliest token, again and again. The caches stay on the device."""
    session = ort.InferenceSession(model)
    binding = session.io_binding()
    binding.bind_output(session.get_outputs()[0].name)
    for cache in session.get_inputs()[3:]:
        value = ort.OrtValue.ortvalue_from_shape_and_type(cache.shape, np.float32, where)
        binding.bind_ortvalue_input(cache.name, value)
        binding.bind_ortvalue_output(f"new.{cache.name}", value)
    tokens = np.array([prompt], np.int64)
    for total in range(len(prompt), CONTEXT + 1):
        binding.bind_cpu_input("tokens", tokens)
        binding.bind_cpu_input("last", np.array([total - 1], np.int32))
        binding.bind_cpu_input("total", np.array(total, np.int32))
        session.run_with_iobinding(binding)
        tokens = binding.get_outputs()[0].numpy().copy()
        if tokens.item() == END:
            return
        yield tokens.item()


def main(question="Why is the sky blue?"):
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    stream = tokenizer.decode_stream()
    for token in generate(build(), tokenizer.encode(PROMPT.format(question)).ids):
        print(stream.step(token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main(*sys.argv[1:])
