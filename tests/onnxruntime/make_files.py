"""Makes the kinds of file that people download, in this folder, with onnxruntime's own tools."""

import logging
import subprocess
import sys

import onnx
import onnxruntime
from huggingface_hub import hf_hub_download, snapshot_download
from onnxruntime.quantization import QuantFormat, quantize_dynamic
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.fusion_options import FusionOptions
from onnxruntime.transformers.onnx_model import OnnxModel
from onnxruntime.transformers.optimizer import optimize_model

logging.disable(logging.INFO)
MINILM = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def save(model, name, half=False):
    model = OnnxModel(model)
    if half:
        model.convert_float_to_float16(keep_io_types=True)
    model.save_model_to_file(f"{name}.onnx")


def quantize(name, quantizer, half=False):
    quantizer.process()
    save(quantizer.model.model, name, half)


def in_blocks(opset=None, **options):
    model = onnx.load(MINILM)
    model = onnx.version_converter.convert_version(model, opset) if opset else model
    return MatMulNBitsQuantizer(model, block_size=32, **options)


def optimize(name, level, half=False, **choices):
    options = FusionOptions("bert")
    vars(options).update(choices)
    save(optimize_model(MINILM, "bert", 12, 384, options, opt_level=level).model, name, half)


def save_extended(source, name):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = f"{name}.onnx"
    onnxruntime.InferenceSession(source, options)


quantize("q4", in_blocks(is_symmetric=True))
quantize("q4f16", in_blocks(is_symmetric=True), half=True)
quantize("q4-qdq", in_blocks(21, is_symmetric=True, quant_format=QuantFormat.QDQ))
quantize("q4-gather", in_blocks(21, op_types_to_quantize=("MatMul", "Gather")))
quantize("q8", in_blocks(bits=8))
quantize("bnb4", MatMulBnb4Quantizer(onnx.load(MINILM), MatMulBnb4Quantizer.NF4, 64))
optimize("O2", 2)
optimize("O3", 2, enable_gelu_approximation=True)
optimize("O4", 0, half=True, enable_gelu_approximation=True)
optimize("multi-head", 0, use_multi_head_attention=True)
save_extended(MINILM, "extended")
quantize_dynamic(MINILM, "int8.onnx")
save_extended("int8.onnx", "int8-extended")
quantize_dynamic("O2.onnx", "O2-int8.onnx", extra_options={"DefaultTensorType": 1})

name = "HuggingFaceTB/SmolLM2-135M-Instruct"
checkpoint = snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"])
for folder, provider in ("genai", "cpu"), ("genai-float16", "cuda"):
    builder = sys.executable, "-m", "onnxruntime_genai.models.builder", "-i", checkpoint
    options = "--extra_options", "int4_accuracy_level=0", "hf_token=false"
    subprocess.run([*builder, "-o", folder, "-p", "int4", "-e", provider, *options], check=True)
