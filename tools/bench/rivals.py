"""PyTorch's equivalent of each operator, with gcops's arguments."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from gcops.testing.matching import listed

torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False

# The largest error against PyTorch's float64 result, as a share of its largest value.
TOLERANCES = {torch.float32: 2e-5, torch.float16: 2e-3, torch.complex64: 2e-5}
EXACT = {"copy", "depth_concat", "concat", "permute", "transpose", "pad", "tril", "take", "max"}
EXACT |= {"take_along_axis", "scatter_nd", "sort", "top_k", "max_pool", "maximum", "add", "astype"}
EXACT |= {"diff", "mask", "repeat", "roll", "unique_counts", "unique_inverse", "unique_values"}


def centred_cat(*planes: torch.Tensor) -> torch.Tensor:
    side = max(x.shape[-1] for x in planes)
    padded = [
        x if x.shape[-1] == side else functional.pad(x, [(side - x.shape[-1]) // 2] * 4)
        for x in planes
    ]
    return torch.cat(padded, 1)


def windowed(
    name: str, x: torch.Tensor, window: Any, strides: int = 1, pads: int = 0, **more: Any
) -> Any:
    return getattr(functional, f"{name}{x.ndim - 2}d")(
        x, window, stride=strides, padding=pads, **more
    )


def stft(x: torch.Tensor, frame_length: int, frame_step: int) -> torch.Tensor:
    return torch.view_as_real(torch.fft.rfft(x.unfold(1, frame_length, frame_step)))


RIVALS: dict[str, Callable[..., Any]] = {
    "argmax": lambda x, axis: x.argmax(axis),
    "argsort": lambda x, axis: x.argsort(dim=axis, stable=True),
    "astype": lambda x, dtype: x.to(getattr(torch, dtype)),
    "attention": lambda *x, causal=False: functional.scaled_dot_product_attention(
        *x, is_causal=causal
    ),
    "average_pool": lambda x, kernel, **how: windowed(
        "avg_pool", x, kernel, count_include_pad=False, **how
    ),
    "concat": lambda *x, axis: torch.cat(x, axis),
    "conv": lambda *x, **how: windowed("conv", *x, **how),
    "conv_transpose": lambda *x, **how: windowed("conv_transpose", *x, **how),
    "copy": torch.clone,
    "count_nonzero": lambda x, axis: x.count_nonzero(axis),
    "cumulative_sum": lambda x, axis: x.cumsum(axis),
    "depth_concat": centred_cat,
    "diff": lambda x, axis: x.diff(dim=axis),
    "fft": lambda x, axis: torch.fft.fft(x, dim=axis),
    "gelu": functional.gelu,
    "group_norm": functional.group_norm,
    "ifft": lambda x, axis: torch.fft.ifft(x, dim=axis),
    "layer_norm": lambda x, weight, bias=None: functional.layer_norm(x, weight.shape, weight, bias),
    "linear": functional.linear,
    "log_softmax": lambda x, axis: x.log_softmax(axis),
    "mask": lambda x, mask: x[mask],
    "max": lambda x, axis: x.amax(axis),
    "max_pool": lambda x, kernel, **how: windowed("max_pool", x, kernel, **how),
    "mean": lambda x, axis: x.mean(axis),
    "nonzero": lambda x: x.nonzero(as_tuple=True),
    "pad": lambda x, widths, mode: functional.pad(x, [*widths[-1], *widths[-2]], mode),
    "permute": lambda x, axes: x.permute(axes).clone(memory_format=torch.contiguous_format),
    "put_along_axis": lambda x, at, values, axis, reduction: x.scatter_add(axis, at, values),
    "repeat": lambda x, repeats, axis: x.repeat_interleave(repeats, axis),
    "resize": lambda x, sizes: functional.interpolate(x, sizes[2:], mode="bilinear"),
    "rfft": lambda x, axis: torch.fft.rfft(x, dim=axis),
    "rms_norm": lambda x, weight: functional.rms_norm(x, weight.shape, weight, 1e-5),
    "roll": lambda x, shift, axis: x.roll(shift, axis),
    "scatter_nd": lambda x, at, values: x.index_put((at[:, 0],), values),
    "shift_left": torch.bitwise_left_shift,
    "softmax": lambda x, axis=-1: x.softmax(axis),
    "sort": lambda x, axis: x.sort(axis).values,
    "std": lambda x, axis: x.std(axis, correction=0),
    "stft": stft,
    "sum": lambda x, axis: x.sum(axis),
    "take": lambda x, at, axis: x[(slice(None),) * axis + (at,)],
    "take_along_axis": lambda x, at, axis: x.gather(axis, at),
    "top_k": lambda x, k, axis=-1: x.topk(k, axis),
    "transpose": lambda x: x.T.contiguous(),
    "unique_counts": lambda x: x.unique(return_counts=True),
    "unique_inverse": lambda x: x.unique(return_inverse=True),
    "unique_values": torch.unique,
    "var": lambda x, axis: x.var(axis, correction=0),
    "vector_norm": lambda x, axis, ord: torch.linalg.vector_norm(x, ord, axis),
}

sync = torch.cuda.synchronize
permute = torch.permute


def on_gpu(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array).cuda()


def bound(operator: str, tensors: list[torch.Tensor], keywords: dict[str, Any]) -> partial[Any]:
    return partial(RIVALS.get(operator) or getattr(torch, operator), *tensors, **keywords)


def in_double(x: torch.Tensor) -> torch.Tensor:
    return x.cdouble() if x.is_complex() else x.double() if x.is_floating_point() else x


def agrees(operator: str, rival: partial[Any], results: list[Any]) -> bool:
    """Whether gcops's results are PyTorch's."""
    is_exact = operator in EXACT
    inputs = [x if is_exact else in_double(x) for x in rival.args]
    wanted = listed(rival.func(*inputs, **rival.keywords))
    if operator == "top_k":  # PyTorch's choice among ties is arbitrary; a stable sort's isn't
        axis = rival.keywords.get("axis", -1)
        order = rival.args[0].sort(dim=axis, descending=True, stable=True).indices
        wanted[1] = order.narrow(axis, 0, rival.keywords["k"])
    for result, want in zip(results, wanted, strict=True):
        got = on_gpu(result.numpy())
        if is_exact or got.dtype not in TOLERANCES:
            same = torch.equal(got, want)
        else:
            most = TOLERANCES[got.dtype] * float(want.abs().max())
            same = got.shape == want.shape and torch.allclose(
                in_double(got), want, rtol=0, atol=most
            )
        if not same:
            return False
    return True
