"""Exports the slow tier's models from PyTorch. Usage: export_models.py FOLDER NAME...

A name with -legacy uses the TorchScript exporter, and any other the Dynamo one. With -fp16, ONNX
Runtime's converter then turns the model to float16, spelled-out norms included.
"""

import sys
import tempfile
from pathlib import Path

import onnx
import torch
import torchvision
import transformers
from onnxruntime.transformers.float16 import convert_float_to_float16


class Wrapped(torch.nn.Module):
    def __init__(self, model, function):
        super().__init__()
        self.model, self.function = model, function

    def forward(self, *inputs):
        return self.function(self.model, *inputs)


# Each of these returns the module, and for each input an example and its dynamic axes.


def classifier(name):
    options = {"aux_logits": False, "init_weights": False} if name == "googlenet" else {}
    model = getattr(torchvision.models, name)(**options)
    if name.startswith("vit"):
        torch.nn.init.normal_(model.heads.head.weight, std=0.02)  # zeros would hide any error
    # The statistics of one batch keep random weights' activations in a trained model's range.
    norms = [layer for layer in model.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    for layer in norms:
        layer.momentum = 1.0
    if norms:
        model.train()(torch.randn(4, 3, 224, 224))
    return Wrapped(model, lambda model, x: model(x)), {
        "image": (torch.randn(2, 3, 224, 224), {0: "batch"})
    }


def tokens(length, axis_name):
    return torch.randint(1, 1000, (2, length)), {0: "batch", 1: axis_name}


def language_model(repository):
    model = transformers.AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
    logits = Wrapped(model, lambda model, ids: model(ids, use_cache=False).logits)
    return logits, {"input_ids": tokens(5, "length")}


def distilgpt2():
    return language_model("distilbert/distilgpt2")


def smollm2():
    return language_model("HuggingFaceTB/SmolLM2-135M-Instruct")


def t5_small():
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small")

    def logits(model, ids, decoded):
        return model(ids, decoder_input_ids=decoded, use_cache=False).logits

    inputs = {"input_ids": tokens(7, "length"), "decoder_input_ids": tokens(3, "decoded")}
    return Wrapped(model, logits), inputs


def detr_resnet_50():
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    detect = Wrapped(model, lambda model, x: model(x).to_tuple()[:2])
    return detect, {"image": (torch.randn(1, 3, 256, 320), {})}


def whisper():
    return transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")


def whisper_encoder():
    encode = Wrapped(whisper().model.encoder, lambda model, x: model(x).last_hidden_state)
    return encode, {"features": (torch.randn(1, 80, 3000), {})}


def whisper_decoder():
    def step(model, ids, audio, *past):
        own = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            own.update(past[2 * layer], past[2 * layer + 1], layer)
        cache = transformers.EncoderDecoderCache(own, transformers.DynamicCache())
        decoded = model.model.decoder(ids, encoder_hidden_states=audio, past_key_values=cache)
        present = [x for layer in own.layers for x in (layer.keys, layer.values)]
        return model.proj_out(decoded.last_hidden_state), *present

    inputs = {"input_ids": (torch.tensor([[7]]), {}), "audio": (torch.randn(1, 1500, 384), {})}
    inputs |= {f"past_{n}": (torch.randn(1, 6, 3, 64), {2: "past"}) for n in range(8)}
    return Wrapped(whisper(), step), inputs


PRETRAINED = (distilgpt2, smollm2, t5_small, detr_resnet_50, whisper_encoder, whisper_decoder)


def convert_to_float16(path):
    model = convert_float_to_float16(onnx.load(path), keep_io_types=True)
    path.with_suffix(".onnx.data").unlink(missing_ok=True)
    onnx.save(model, path)


@torch.no_grad()
def export(folder, name):
    torch.manual_seed(0)
    base, *variants = name.split("-")
    build = {function.__name__: function for function in PRETRAINED}.get(base)
    module, inputs = build() if build else classifier(base)
    examples, axes = zip(*inputs.values(), strict=True)
    if "legacy" in variants:
        options = {"dynamic_axes": dict(zip(inputs, axes, strict=True)), "dynamo": False}
    else:
        options = {"dynamic_shapes": (axes,), "verbose": False}
    with tempfile.TemporaryDirectory(dir=folder) as partial:
        path = Path(partial, "model.onnx")
        torch.onnx.export(module.eval(), examples, path, input_names=list(inputs), **options)
        if "fp16" in variants:
            convert_to_float16(path)
        path.parent.rename(folder / name)


if __name__ == "__main__":
    folder, *names = sys.argv[1:]
    Path(folder).mkdir(parents=True, exist_ok=True)
    torch.backends.mha.set_fastpath_enabled(False)
    for name in names:
        export(Path(folder), name)
