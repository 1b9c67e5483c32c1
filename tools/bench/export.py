"""`python export.py MODEL BATCH STEM [ncnn]` writes a model in each runner's format."""

import sys

import numpy as np
import torch
from architectures import architecture, build

name, batch, stem, *formats = sys.argv[1:]
torch.manual_seed(0)
torch.set_grad_enabled(False)
torch.set_num_threads(2)  # several exports run at once
torch.backends.mha.set_fastpath_enabled(False)  # that path can't be exported
device = "cuda" if torch.cuda.is_available() else "cpu"
kind, model = architecture(name), build(name, device)


def random_input(scale: int) -> torch.Tensor:
    shape = scale * kind.shape[0], *kind.shape[1:]
    x = torch.randint(1000, 20_000, shape) if kind.takes_tokens else torch.randn(shape)
    return x.to(device)


# Random weights serve for timing, once no layer is all zeros, which would hide any error, and
# batch norm has seen data, which keeps activations in a trained model's range.
for module in model.modules():
    if isinstance(module, torch.nn.Linear) and not module.weight.any():
        module.weight.normal_(std=0.02)
norms = [x for x in model.modules() if isinstance(x, torch.nn.BatchNorm2d | torch.nn.BatchNorm3d)]
for norm in norms:
    norm.train().momentum = 1.0
if norms:
    model(random_input(8))
model.eval()

x, is_batched = random_input(int(batch)), int(batch) > 1
torch.save(model.state_dict(), f"{stem}.pth")
torch.onnx.export(
    model,
    (x[:2] if is_batched else x,),
    f"{stem}.onnx",
    input_names=["x"],
    dynamic_axes={"x": {0: "batch"}} if is_batched else None,
    opset_version=None if kind.is_classifier else 17,
    dynamo=False,
)
# A GPU has the time for float64, and so takes no shortcut through TF32.
exact = torch.float64 if device == "cuda" else torch.float32
y = model.to(device, exact)(x if kind.takes_tokens else x.to(exact))
np.savez(f"{stem}.npz", x=x.cpu().numpy(), y=y.float().cpu().numpy())
if "ncnn" in formats:  # last, so that the other runners have their files if it fails
    import pnnx

    pnnx.export(model.model.float().cpu(), f"{stem}.pt", x.cpu(), fp16=False)
