"""`python export.py MODEL BATCH STEM [ncnn]` writes a torchvision model in each runner's format."""

import sys

import numpy as np
import torch
import torchvision

name, batch, stem, *formats = sys.argv[1:]
torch.manual_seed(0)
torch.set_grad_enabled(False)
torch.set_num_threads(2)  # several exports run at once
torch.backends.mha.set_fastpath_enabled(False)  # that path can't be exported
plain = {"aux_logits": False, "init_weights": False} if name == "googlenet" else {}
model = torchvision.models.get_model(name, **plain)

# Random weights serve for timing, once no layer is all zeros, which would hide any error, and
# batch norm has seen data, which keeps activations in a trained model's range.
for module in model.modules():
    if isinstance(module, torch.nn.Linear) and not module.weight.any():
        module.weight.normal_(std=0.02)
norms = [module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)]
for norm in norms:
    norm.momentum = 1.0
if norms:
    model.train()(torch.randn(8, 3, 224, 224))
model.eval()

x = torch.randn(int(batch), 3, 224, 224)
torch.save(model, f"{stem}.pth")
sizes = {"x": {0: "batch"}} if len(x) > 1 else None
torch.onnx.export(
    model, (x[:2],), f"{stem}.onnx", input_names=["x"], dynamic_axes=sizes, dynamo=False
)
if "ncnn" in formats:
    import pnnx

    pnnx.export(model, f"{stem}.pt", x, fp16=False)
if len(x) > 1 and torch.cuda.is_available():  # a CPU would take minutes
    y = model.double().cuda()(x.double().cuda()).float().cpu()
else:
    y = model(x)
np.savez(f"{stem}.npz", x=x.numpy(), y=y.numpy())
