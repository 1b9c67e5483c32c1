"""A quantized matmul of a few rows, which the graph passes fuse with the work around it."""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from gcops.core.dtypes import DType
from gcops.core.operator import Layout, Operator
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.expression import Expression
from gcops.ops.linalg.epilogue import Epilogue
from gcops.ops.linalg.quantized_kernel import Norm, dispatch_gemv
from gcops.ops.linalg.quantized_matmul import QuantizedMatMul, lower_rows

BINDINGS = 12  # of the FUSED variant of quantized_gemv.comp

T = TypeVar("T")


class GemvInputs(NamedTuple, Generic[T]):
    x: T
    norm: Sequence[T]  # its weight, if there is a norm
    weights: Sequence[T]
    twin: Sequence[T]
    epilogue: Sequence[T]

    def flat(self) -> list[T]:
        return [self.x, *self.norm, *self.weights, *self.twin, *self.epilogue]


class FusedGemv(Operator):
    """`expression(rms_norm(x) @ weights, rms_norm(x) @ twin, ...)`. Norm and twin are optional."""

    base: QuantizedMatMul
    weight_inputs: int  # how many of the inputs describe one matrix
    expression: Expression
    dtype: DType
    epsilon: float | None = None  # of the norm
    paired: bool = False

    name = "quantized_matmul"
    layout = Layout.STRIDED
    foldable = False
    takes_storage_dtypes = True  # the expression decodes them

    def attributes(self) -> dict[str, Any]:
        fused = {"rms_norm": self.epsilon is not None, "paired": self.paired}
        return {**self.base.attributes(), **fused, "epilogue": self.expression.functions}

    def named(self, inputs: Sequence[T]) -> GemvInputs[T]:
        weights = 1 if self.epsilon is None else 2
        twin = weights + self.weight_inputs
        rest = twin + self.weight_inputs if self.paired else twin
        return GemvInputs(
            inputs[0], inputs[1:weights], inputs[weights:twin], inputs[twin:rest], inputs[rest:]
        )

    def infer(self, *inputs: TensorInfo, **_: Any) -> TensorInfo:
        named = self.named(inputs)
        return dense_info((*named.x.shape[:-1], named.weights[0].shape[0]), self.dtype)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        named = self.named(inputs)
        weights = self.base.weights(*named.weights)
        norm = None if self.epsilon is None else Norm(named.norm[0], self.epsilon)
        twin = self.base.weights(*named.twin) if self.paired else None
        epilogue = Epilogue(self.expression, tuple(named.epilogue))
        lower_rows(
            plan,
            named.x,
            outputs[0],
            epilogue,
            lambda gemm: dispatch_gemv(plan, gemm, weights, norm, twin),
        )
