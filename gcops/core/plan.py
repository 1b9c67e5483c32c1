"""Plans: operators lower themselves into one, as steps on memory that does not exist yet."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from gcops.core import copying, splitting
from gcops.core.array import Array, HostArray
from gcops.core.axes import Shape, ceil_div
from gcops.core.backend import Backend
from gcops.core.capabilities import (
    MAX_BINDING_BYTES,
    MAX_TENSOR_BYTES,
    Capabilities,
    check_allocatable,
)
from gcops.core.dtypes import DType, storage_code
from gcops.core.errors import LimitError
from gcops.core.faults import fault_code
from gcops.core.info import TensorInfo, dense_info
from gcops.core.operator import Layout, Operator
from gcops.core.schedule import Schedule, schedule
from gcops.core.shader import Shader, Specialization, builtin, variant_macros
from gcops.core.steps import Dispatch, Fence, Range, Slot, Step, Transfer, View

MAX_GROUPS = 65535  # on one axis; all that Vulkan guarantees


class Plan(Backend):
    """While a plan is active, gcops functions add their steps to it."""

    def __init__(self, capabilities: Capabilities) -> None:
        self.capabilities = capabilities
        self.steps: list[Step] = []
        self.given: list[Slot] = []
        self.name = ""  # of the operator being lowered, for traces and errors
        self._constants: dict[int, Slot] = {}

    # Memory

    def give(self, info: TensorInfo, on_host: bool = False) -> View:
        """The next of the tensors that the caller brings."""
        self.given.append(Slot(info.storage_bytes, given=True, on_host=on_host))
        return View(self.given[-1], info)

    def allocate(self, info: TensorInfo, on_host: bool = False) -> View:
        check_allocatable(info)
        return View(Slot(info.storage_bytes, on_host=on_host), info)

    def empty(self, shape: Shape, dtype: DType) -> View:
        """Dense scratch memory."""
        return self.allocate(dense_info(shape, dtype))

    def constant(self, values: HostArray | ArrayLike) -> View:
        """Values that are uploaded once, with the plan."""
        array = values if isinstance(values, HostArray) else HostArray(values)
        slot = self._constants.setdefault(id(array), Slot(array.nbytes, constant=array))
        return View(slot, array.info)

    def adopt(self, array: Array) -> View:
        return array if isinstance(array, View) else self.constant(array)

    # Layouts

    def is_packed(self, view: View) -> bool:
        """Whether `view` is dense and starts a binding, as Layout.DENSE promises."""
        return view.info.is_dense and view.info.span[0] % self.capabilities.alignment == 0

    def fits(self, view: View) -> bool:
        """Whether one binding can hold `view`, and a shader can count its elements."""
        bound = self.range(view)
        countable = view.size <= MAX_BINDING_BYTES  # a broadcast has more elements than bytes
        return countable and bound.end - bound.begin <= self.capabilities.binding_bytes

    def range(self, view: View, written: bool = False) -> Range:
        begin, end = view.info.span
        return Range(view.slot, begin - begin % self.capabilities.alignment, end, written)

    def packed(self, view: View) -> View:
        """`view` itself if it is packed, else a copy that is. A constant is repacked only once."""
        if self.is_packed(view):
            return view
        if view.slot.constant is not None and view.size <= view.slot.constant.size:
            return self.constant(view.slot.constant.gathered(view.info))
        copy = self.allocate(view.info.dense())
        self.copy(view, copy)
        return copy

    def copy(self, source: View, target: View, name: str = "copy") -> None:
        """Copies between views of one shape and element size, in any layouts and of any size."""
        copying.copy(self, source, target, name)

    def move(self, source: View, target: View) -> None:
        """Like `copy`, but where it can, has the producer of `source` write to `target` instead."""
        if not self.place(source, target):
            self.copy(source, target)

    def place(self, source: View, target: View) -> bool:
        """Puts the scratch memory that `source` fills where `target` lies, if layouts allow."""
        slot, start = source.slot, target.info.span[0]
        strides = zip(source.shape, source.strides, target.strides, strict=True)
        possible = (
            slot.temporary
            and slot.home is None
            and slot is not target.slot.resolve()[0]
            and source.info.span == (0, slot.nbytes) == (0, source.nbytes)
            and all(extent == 1 or ours == theirs for extent, ours, theirs in strides)
            and start % self.capabilities.alignment == 0
        )
        if possible:
            slot.home = target.slot, start
        return possible

    # Operators

    def apply(self, op: Operator, inputs: Sequence[Array], device: Any) -> Sequence[View]:
        return self.call(op, *map(self.adopt, inputs))

    def call(
        self,
        op: Operator,
        *inputs: View,
        outputs: Sequence[View] | None = None,
        arrange: bool = False,
    ) -> Sequence[View]:
        """Lowers `op`, into `outputs` if given. With `arrange`, it picks its outputs' layouts."""
        infos = [view.info for view in inputs]
        results = op.validate(*infos)
        for info in infos if op.reads_values else ():
            if info.size > MAX_TENSOR_BYTES:
                raise LimitError(
                    f"{op.name}: takes at most {MAX_TENSOR_BYTES:,} elements, got {info.shape}"
                )
        if op.writes:
            outputs = [inputs[n] for n in op.writes]
        elif outputs is None:
            if (alias := op.view(*infos)) is not None:
                return [inputs[0].seen_as(alias)]
            outputs = [self.allocate(op.arrange(infos, x) if arrange else x) for x in results]
        if op.writes or any(output.info.storage_bytes for output in outputs):
            outer, self.name = self.name, op.name
            if op.layout is Layout.ANY:
                op.lower(self, inputs, outputs)
            else:
                splitting.lower_in_parts(self, op, inputs, outputs)
            self.name = outer
        return outputs

    # Steps

    def dispatch(
        self,
        shader: str,
        tensors: Mapping[str, View | None],
        *,
        threads: int | None = None,
        groups: int | tuple[int, int, int] | None = None,
        variant: Mapping[str, object] = {},
        constants: Mapping[str, Any] = {},
        push: Mapping[str, Any] = {},
        name: str | None = None,
        fault: str | None = None,
        subgroup_size: int = 0,
        flops: int = 0,
    ) -> None:
        """Runs shaders/`shader`.comp on `tensors`, by binding name. None leaves a binding unused.

        Give a number of `threads` or of `groups`, which the shader reads through grid.glsl, or a
        grid of groups. The NARROW and SUBGROUPS variants, and each tensor's `NAME_DTYPE` constant
        and `NAME_offset` push constant, are filled in. `fault` is what report_fault() will raise.
        """
        views = {key: view for key, view in tensors.items() if view is not None}
        choices = {
            "NARROW": int(any(view.dtype.itemsize < 4 for view in views.values())),
            "SUBGROUPS": int("subgroups" in self.capabilities.features),
            **variant,
        }
        module = builtin(shader, tuple(choices[macro] for macro in variant_macros(shader) or ()))
        interface = module.interface
        constants, push = dict(constants), dict(push)
        if fault:
            constants["FAULT_CODE"] = fault_code(f"{self.name}: {fault}")

        ranges: list[Range | None] = []
        for binding in interface.bindings:
            view = views.pop(binding.name, None)
            bound, offset = self._bind(view, written=not binding.readonly)
            ranges.append(bound)
            assert not offset or f"{binding.name}_offset" in interface.push, f"{view} is unaligned"
            push[f"{binding.name}_offset"] = offset
            if view is not None and f"{binding.name}_DTYPE" in interface.constants:
                constants.setdefault(f"{binding.name}_DTYPE", storage_code(view.dtype))
        assert not views, f"{shader} has no binding named {set(views)}"

        if groups is None:
            assert threads is not None
            groups = ceil_div(threads, math.prod(interface.workgroup(constants)))
        self.steps.append(
            Dispatch(
                name or self.name,
                module,
                module.specialize(constants),
                tuple(ranges),
                module.pack(push),
                self._grid(groups),
                subgroup_size,
                flops,
            )
        )

    def launch(
        self,
        shader: Shader,
        specialization: Specialization,
        tensors: Sequence[View],
        push: bytes,
        groups: tuple[int, int, int],
    ) -> None:
        """Runs a user's shader as it is, on packed `tensors` in the order of its bindings."""
        pairs = zip(tensors, shader.interface.bindings, strict=True)
        ranges = tuple(self._bind(view, not binding.readonly)[0] for view, binding in pairs)
        self.steps.append(Dispatch(self.name, shader, specialization, ranges, push, groups))

    def _bind(self, view: View | None, written: bool) -> tuple[Range | None, int]:
        """The range to bind, and the position in it of the view's first element."""
        if view is None or view.size == 0:
            return None, 0
        bound = self.range(view, written)
        if not self.fits(view):
            nbytes = max(bound.end - bound.begin, view.nbytes)
            raise LimitError(
                f"{self.name}: a tensor of shape {view.shape} spans {nbytes:,} "
                f"bytes, and this device binds at most {self.capabilities.binding_bytes:,}"
            )
        return bound, view.info.offset - bound.begin // view.dtype.itemsize

    def _grid(self, groups: int | tuple[int, int, int]) -> tuple[int, int, int]:
        if isinstance(groups, int):
            rows = max(ceil_div(groups, MAX_GROUPS), 1)
            groups = ceil_div(groups, rows), rows, 1
        if max(groups) > MAX_GROUPS:
            raise LimitError(
                f"{self.name}: needs {groups} workgroups, {MAX_GROUPS} an axis at most"
            )
        return groups

    def transfer(self, source: View, target: View) -> None:
        """Copies between dense views with no shader, as from and to the host."""
        if source.size:
            read = Range(source.slot, *source.info.span, written=False)
            self.steps.append(Transfer((read, Range(target.slot, *target.info.span, written=True))))

    def barrier(self) -> None:
        """Only for operators that order themselves: the rest get barriers where data flows."""
        self.steps.append(Fence.BARRIER)

    def flush(self) -> None:
        self.steps.append(Fence.FLUSH)


def lower(
    op: Operator,
    inputs: Sequence[TensorInfo],
    outputs: Sequence[TensorInfo] | None,
    capabilities: Capabilities,
) -> Schedule:
    """The schedule of one operator. The caller brings the inputs, then the `outputs` if any."""
    op.validate(*inputs)
    plan = Plan(capabilities)
    views = [plan.give(info) for info in inputs]
    targets = None if outputs is None else [plan.give(info) for info in outputs]
    results = plan.call(op, *views, outputs=targets)
    return schedule(plan.steps, plan.given, results, add_barriers=not op.orders_itself)
