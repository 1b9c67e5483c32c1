"""Softmax and its logarithm."""

import math

import gcops as gc
from gcops.core.array import Array
from gcops.core.shapes import as_axis
from gcops.onnx.registry import converter

FIRST_WITH_ONE_SOFTMAX_AXIS = 13  # older opsets flatten all axes from `axis` on


@converter("Softmax", "LogSoftmax")
def softmax(x: Array, *, axis: int, opset: int, operator: str) -> Array:
    function = gc.softmax if operator == "Softmax" else gc.log_softmax
    first = as_axis(operator, axis, x.ndim)
    if opset >= FIRST_WITH_ONE_SOFTMAX_AXIS or first == x.ndim - 1:
        return function(x, axis)
    rows = gc.reshape(x, (*x.shape[:first], math.prod(x.shape[first:])))
    return gc.reshape(function(rows), x.shape)
