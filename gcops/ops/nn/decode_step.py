"""A decoder's attention for one new token, in two dispatches at most."""

from collections.abc import Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from gcops.core.array import Array, HostArray
from gcops.core.backend import Reference, apply
from gcops.core.capabilities import Capabilities
from gcops.core.dims import same
from gcops.core.dtypes import FLOAT64, NumpyArray
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.composite import Composite
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.nn import attention_kernels
from gcops.ops.nn.attention import Attention
from gcops.ops.nn.attention_operands import Operands
from gcops.ops.nn.cache import OUTSIDE_CACHE, ExtendedCache, carry_over
from gcops.ops.nn.rotary import RotaryEmbedding

BINDINGS = 13

T = TypeVar("T")


class _Inputs(NamedTuple, Generic[T]):
    q: T  # (B, H, 1, D), and likewise the new key and value
    k: T
    v: T
    past_k: T
    past_v: T
    position: T  # (B,)
    cos: T | None = None  # (B or 1, 1, 1, R)
    sin: T | None = None
    sinks: T | None = None


class DecodeStep(Composite):
    """Rotates a query and a key, extends the two caches, and attends. Gives those three results."""

    attention: Attention  # causal
    cache: ExtendedCache
    rotary: RotaryEmbedding | None
    context: int  # the most tokens that a sample is expected to have, with this one

    may_replace: ClassVar = {1: 3, 2: 4}

    def _named(self, inputs: Sequence[T]) -> _Inputs[T]:
        count = 6 if self.rotary is None else 8
        return _Inputs(*inputs[:count])._replace(sinks=next(iter(inputs[count:]), None))

    def compose(self, *inputs: Array, **_: Any) -> Sequence[Array]:
        x = self._named(inputs)
        q, k = x.q, x.k
        if self.rotary is not None:
            q, k = (apply(self.rotary, rows, *inputs[6:8]) for rows in (q, k))
        keys = apply(self.cache, x.past_k, k, x.position)
        values = apply(self.cache, x.past_v, x.v, x.position)
        result = self.attention.applied(Operands(q, keys, values, offset=x.position, sinks=x.sinks))
        return result, keys, values

    def reference(self, *inputs: NumpyArray, **_: Any) -> list[NumpyArray]:
        with Reference().active():
            return [x.numpy() for x in self.compose(*map(HostArray, inputs))]

    def has_kernel(self, device: Capabilities, *inputs: TensorInfo, **_: Any) -> bool:
        x, (result, keys, values) = self._named(inputs), self.validate(*inputs)
        operands = Operands(x.q, keys, values, offset=x.position, sinks=x.sinks)
        return (
            device.bindings >= BINDINGS
            and keys.shape[-1] % 4 == 0 == values.shape[-1] % 4
            and (x.cos is None or (x.cos.shape[-1] % 4 == 0 and x.cos.dtype != FLOAT64))
            and attention_kernels.has_kernel(device, operands, result)
        )

    def lower_kernel(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        x = self._named(inputs)
        result, keys, values = targets = [
            y
            if y.info.is_dense and attention_kernels.is_usable(plan, y)
            else plan.empty(y.shape, y.dtype)
            for y in outputs
        ]
        carry_over(plan, x.past_k, keys, x.position)
        carry_over(plan, x.past_v, values, x.position)
        q, k, v = (_side_by_side(plan, rows) for rows in (x.q, x.k, x.v))
        cos, sin = (
            None if t is None else plan.contiguous(t.broadcast_to((q.shape[0], 1, 1, t.shape[-1])))
            for t in (x.cos, x.sin)
        )
        operands = Operands(q, keys, values, offset=x.position, sinks=x.sinks)
        attention_kernels.Launch(plan, operands, result, self.attention.scoring).split(
            "nn/decode_step",
            self.context,
            {"new_key": k, "new_value": v, "cosines": cos, "sines": sin},
            constants={
                "ANGLES": 0 if cos is None else cos.shape[-1],
                "INTERLEAVED": self.rotary is not None and self.rotary.interleaved,
            },
            push={"new_key_stride": k.strides[0], "new_value_stride": v.strides[0]},
            fault=OUTSIDE_CACHE,
        )
        for target, output in zip(targets, outputs, strict=True):
            plan.copy(target, output)


def _side_by_side(plan: Plan, heads: View) -> View:
    _, count, _, size = heads.shape
    is_packed = count == 1 or same(heads.strides[1], size)
    return (
        heads if is_packed and attention_kernels.is_usable(plan, heads) else plan.contiguous(heads)
    )
