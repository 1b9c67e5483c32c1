"""PyTorch's equivalent of each operator, with gcops's arguments."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from gcops.testing.matching import listed

torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False

DEVICE = "cuda"

# The largest error against PyTorch's float64 result, as a share of its largest value.
TOLERANCES = {torch.float32: 2e-5, torch.float16: 2e-3, torch.complex64: 2e-5}
TOLERANCES |= {torch.bfloat16: 1.6e-2, torch.float64: 1e-12}
EXACT = {"copy", "depth_concat", "concat", "permute", "transpose", "pad", "tril", "take", "max"}
EXACT |= {"take_along_axis", "scatter_nd", "sort", "top_k", "max_pool", "maximum", "add", "astype"}
EXACT |= {"diff", "mask", "repeat", "roll", "unique_counts", "unique_inverse", "unique_values"}
EXACT |= {"arange", "eye", "full", "where"}
RANDOM = {"dropout", "random_normal", "random_uniform"}
# Where PyTorch's gates stand among ONNX's.
GATES = {torch.nn.LSTM: [0, 2, 3, 1], torch.nn.GRU: [1, 0, 2], torch.nn.RNN: [0]}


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


def attention(q: torch.Tensor, k: torch.Tensor, *more: torch.Tensor, causal: bool = False) -> Any:
    is_grouped = q.shape[-3] != k.shape[-3]
    return functional.scaled_dot_product_attention(
        q, k, *more, is_causal=causal, enable_gqa=is_grouped
    )


def recurrent(kind: Any, x: torch.Tensor, *weights: torch.Tensor) -> Any:
    outputs, states = recurrent_layer(kind, *weights)(x)
    return outputs[:, None], *listed(states)


@lru_cache(maxsize=64)
def recurrent_layer(kind: Any, weights: torch.Tensor, recurrence: torch.Tensor) -> Any:
    """cuDNN wants its weights in one block, which a module makes once."""
    units = recurrence.shape[-1]
    layer = kind(weights.shape[-1], units, bias=False, device=DEVICE, dtype=weights.dtype)
    for parameter, x in zip(
        layer.requires_grad_(False).parameters(), (weights, recurrence), strict=True
    ):
        parameter.copy_(x[0].unflatten(0, (-1, units))[GATES[kind]].flatten(0, 1))
    return layer


def new(function: Callable[..., torch.Tensor], *arguments: Any, dtype: str = "float32") -> Any:
    return function(*arguments, dtype=getattr(torch, dtype), device=DEVICE)


RIVALS: dict[str, Callable[..., Any]] = {
    "arange": lambda stop, dtype: new(torch.arange, stop, dtype=dtype),
    "argmax": lambda x, axis: x.argmax(axis),
    "argsort": lambda x, axis: x.argsort(dim=axis, stable=True),
    "astype": lambda x, dtype: x.to(getattr(torch, dtype)),
    "attention": attention,
    "average_pool": lambda x, kernel, **how: windowed(
        "avg_pool", x, kernel, count_include_pad=False, **how
    ),
    "batch_norm": functional.batch_norm,
    "concat": lambda *x, axis: torch.cat(x, axis),
    "conv": lambda *x, **how: windowed("conv", *x, **how),
    "conv_transpose": lambda *x, **how: windowed("conv_transpose", *x, **how),
    "copy": torch.clone,
    "count_nonzero": lambda x, axis: x.count_nonzero(axis),
    "cumulative_sum": lambda x, axis: x.cumsum(axis),
    "depth_concat": centred_cat,
    "diff": lambda x, axis: x.diff(dim=axis),
    "dropout": lambda x, ratio: functional.dropout(x, ratio),
    "einsum": lambda *x, equation: torch.einsum(equation, *x),
    "eye": lambda n_rows, n_cols, dtype: new(torch.eye, n_rows, n_cols, dtype=dtype),
    "fft": lambda x, axis: torch.fft.fft(x, dim=axis),
    "full": lambda shape, value, dtype: new(torch.full, shape, value, dtype=dtype),
    "gelu": functional.gelu,
    "grid_sample": lambda x, grid: functional.grid_sample(x, grid, align_corners=False),
    "group_norm": functional.group_norm,
    "gru": lambda *x, linear_before_reset: recurrent(torch.nn.GRU, *x),
    "ifft": lambda x, axis: torch.fft.ifft(x, dim=axis),
    "layer_norm": lambda x, weight, bias=None: functional.layer_norm(x, weight.shape, weight, bias),
    "linear": functional.linear,
    "linspace": lambda start, stop, num: new(torch.linspace, start, stop, num),
    "log_softmax": lambda x, axis: x.log_softmax(axis),
    "lstm": lambda *x: recurrent(torch.nn.LSTM, *x),
    "mask": lambda x, mask: x[mask],
    "max": lambda x, axis: x.amax(axis),
    "max_pool": lambda x, kernel, **how: windowed("max_pool", x, kernel, **how),
    "mean": lambda x, axis: x.mean(axis),
    "nonzero": lambda x: x.nonzero(as_tuple=True),
    "pad": lambda x, widths, mode: functional.pad(x, [*widths[-1], *widths[-2]], mode),
    "permute": lambda x, axes: x.permute(axes).clone(memory_format=torch.contiguous_format),
    "put_along_axis": lambda x, at, values, axis, reduction: x.scatter_add(axis, at, values),
    "random_normal": lambda shape, dtype: new(torch.randn, shape, dtype=dtype),
    "random_uniform": lambda shape, dtype: new(torch.rand, shape, dtype=dtype),
    "repeat": lambda x, repeats, axis: x.repeat_interleave(repeats, axis),
    "resize": lambda x, sizes: functional.interpolate(x, sizes[2:], mode="bilinear"),
    "rfft": lambda x, axis: torch.fft.rfft(x, dim=axis),
    "rms_norm": lambda x, weight: functional.rms_norm(x, weight.shape, weight, 1e-5),
    "rnn": lambda *x: recurrent(torch.nn.RNN, *x),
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
    if array.dtype.name == "bfloat16":  # which from_numpy does not take
        return on_gpu(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array).to(DEVICE)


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
    dtypes = [x.dtype for x in (wanted if is_exact else listed(rival()))]
    for result, want, dtype in zip(results, wanted, dtypes, strict=True):
        got = on_gpu(result.numpy())
        if (got.shape, got.dtype) != (want.shape, dtype):
            return False
        if operator in RANDOM:
            same = has_moments_of(in_double(got), in_double(want))
        elif is_exact or dtype not in TOLERANCES:
            same = torch.equal(got, want)
        else:
            most = TOLERANCES[dtype] * float(want.abs().max())
            same = torch.allclose(in_double(got), in_double(want), rtol=0, atol=most)
        if not same:
            return False
    return True


def has_moments_of(got: torch.Tensor, want: torch.Tensor) -> bool:
    """Whether two samples have one mean and one spread, within what chance explains."""
    most = 10 * want.std() / want.numel() ** 0.5 + 1e-3
    return bool(abs(got.mean() - want.mean()) < most and abs(got.std() - want.std()) < most)
