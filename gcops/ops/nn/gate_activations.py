"""The activation functions of recurrent layers: ONNX's set, by its names in lower case."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gcops.core.dtypes import NumpyArray
from gcops.spirv.shader import symbols


class ActivationFunction(NamedTuple):
    reference: Callable[..., Any]
    defaults: tuple[float, ...] = ()  # of the alpha and the beta that it takes after x


ACTIVATIONS = {
    "relu": ActivationFunction(lambda x: np.maximum(x, 0)),
    "tanh": ActivationFunction(np.tanh),
    "sigmoid": ActivationFunction(lambda x: np.exp(-np.logaddexp(0, -x))),
    "affine": ActivationFunction(lambda x, alpha, beta: x * alpha + beta, (1, 0)),
    "leakyrelu": ActivationFunction(lambda x, alpha: np.where(x < 0, x * alpha, x), (0.01,)),
    "thresholdedrelu": ActivationFunction(lambda x, alpha: np.where(x > alpha, x, 0), (1,)),
    "scaledtanh": ActivationFunction(lambda x, alpha, beta: np.tanh(x * beta) * alpha, (1, 1)),
    "hardsigmoid": ActivationFunction(
        lambda x, alpha, beta: np.clip(x * alpha + beta, 0, 1), (0.2, 0.5)
    ),
    "elu": ActivationFunction(lambda x, alpha: np.where(x < 0, np.expm1(x) * alpha, x), (1,)),
    "softsign": ActivationFunction(lambda x: x / (abs(x) + 1)),
    "softplus": ActivationFunction(lambda x: np.logaddexp(0, x)),
}


class Activation(NamedTuple):
    name: str
    alpha: float = 0.0
    beta: float = 0.0

    @property
    def code(self) -> int:
        """Its number in shaders/include/gate_activations.glsl."""
        return symbols("gate_activations")[f"ACTIVATION_{self.name.upper()}"]

    def reference(self, x: NumpyArray) -> Any:
        function, defaults = ACTIVATIONS[self.name]
        return function(x, *(self.alpha, self.beta)[: len(defaults)])
