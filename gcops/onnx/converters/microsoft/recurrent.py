"""The LSTM that dynamic quantization leaves."""

from typing import TypedDict, Unpack

import gcops as gc
from gcops.core.array import Array
from gcops.onnx.converters.nn.recurrent import Direction, recurrent
from gcops.onnx.registry import converter


class LstmAttributes(TypedDict, total=False):
    activation_alpha: tuple[float, ...]
    activation_beta: tuple[float, ...]
    activations: tuple[str, ...]
    clip: float
    hidden_size: int
    input_forget: bool


@converter("com.microsoft.DynamicQuantizeLSTM")
def dynamic_quantize_lstm(
    x: Array,
    weights: Array,
    recurrence: Array,
    bias: Array | None,
    lengths: Array | None,
    hidden: Array | None,
    cell: Array | None,
    peepholes: Array | None,
    weights_scale: Array,
    weights_zero_point: Array,
    recurrence_scale: Array,
    recurrence_zero_point: Array,
    *,
    direction: Direction = "forward",
    **attributes: Unpack[LstmAttributes],
) -> list[Array]:
    """ONNX Runtime also rounds the input and each hidden state to 8 bits. Here they stay floats."""
    matrices = (
        _dequantized(weights, weights_scale, weights_zero_point),
        _dequantized(recurrence, recurrence_scale, recurrence_zero_point),
    )
    rest = bias, lengths, hidden, cell, peepholes
    return recurrent(x, *matrices, *rest, direction=direction, operator="LSTM", **attributes)


def _dequantized(levels: Array, scale: Array, zero_point: Array) -> Array:
    """The matrices come transposed, with a scale for each direction or for each of its gates."""
    scale, zero_point = (gc.reshape(p, (levels.shape[0], -1, 1)) for p in (scale, zero_point))
    return gc.dequantize_linear(gc.matrix_transpose(levels), scale, zero_point)
