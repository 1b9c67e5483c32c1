"""The lowest level of a plan: virtual buffers, and dispatches and transfers on them."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from gcops.core.array import Array, HostArray
from gcops.core.capabilities import (
    MAX_BINDING_BYTES,
    Capabilities,
    check_allocatable,
)
from gcops.core.constant import Constant, interned
from gcops.core.dims import divisible, is_dim, same
from gcops.core.dtypes import DType, storage_code
from gcops.core.errors import LimitError
from gcops.core.shapes import Shape, ceil_div, power_of_two_up_to, round_up
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.faults import fault_code
from gcops.lowering.ir import Dispatch, Range, Repeat, Step, SyncOp, Transfer, View, VirtualBuffer
from gcops.lowering.variants import check_runnable, choose_variant, workgroup_within_limits

MAX_GROUPS = 65535  # on one axis; all that Vulkan guarantees
WORD_BYTES = 4


class PlanBuilder:
    """Collects steps on virtual buffers. `Plan` adds copies and operators on top."""

    def __init__(self, capabilities: Capabilities) -> None:
        self.capabilities, self.tuning = capabilities, capabilities.tuning
        self.steps: list[Step] = []
        self.externals: list[VirtualBuffer] = []
        self.name = ""  # of the operator being lowered, for traces and errors
        self.constants_read: list[VirtualBuffer] = []  # whose values the steps depend on
        self._constants: dict[Constant, VirtualBuffer] = {}

    # Memory

    def external(self, info: TensorInfo, on_host: bool = False) -> View:
        """The next of the tensors that the caller brings."""
        self.externals.append(VirtualBuffer(info.storage_bytes, external=True, on_host=on_host))
        return View(self.externals[-1], info)

    def allocate(self, info: TensorInfo, on_host: bool = False) -> View:
        check_allocatable(info)
        return View(VirtualBuffer(info.storage_bytes, on_host=on_host), info)

    def empty(self, shape: Shape, dtype: DType) -> View:
        """Dense scratch memory."""
        return self.allocate(dense_info(shape, dtype))

    def constant(self, values: HostArray | ArrayLike) -> View:
        """Values that are uploaded once, with the plan."""
        whole = interned(values)
        compact = whole.compact()
        stored, info = compact.within(self.capabilities.alignment)
        if stored not in self._constants:
            self._constants[stored] = VirtualBuffer(stored.nbytes, constant=stored)
        view = View(self._constants[stored], info)
        self.constants_read.append(view.buffer)
        return view if compact is whole else view.broadcast_to(whole.shape)

    def view_of(self, array: Array) -> View:
        return array if isinstance(array, View) else self.constant(array)

    # Layouts

    def is_contiguous(self, view: View) -> bool:
        """Whether `view` is dense and starts a binding, as Layout.DENSE promises."""
        return view.info.is_dense and divisible(view.info.span[0], self.capabilities.alignment)

    def fits(self, view: View) -> bool:
        """Whether one binding can hold `view`, and a shader can count its elements."""
        bound = self.range(view)
        countable = view.size <= MAX_BINDING_BYTES  # a broadcast has more elements than bytes
        return countable and bound.end - bound.begin <= self.capabilities.binding_bytes

    def range(self, view: View, written: bool = False) -> Range:
        begin, end = view.info.span
        return Range(view.buffer, begin - begin % self.capabilities.alignment, end, written)

    def place(self, source: View, target: View) -> bool:
        """Puts the scratch memory that `source` fills where `target` lies, if layouts allow."""
        buffer, start = source.buffer, target.info.span[0]
        strides = zip(source.shape, source.strides, target.strides, strict=True)
        possible = (
            buffer.temporary
            and buffer.alias_of is None
            and buffer is not target.buffer.resolve()[0]
            and source.info.span == (0, buffer.nbytes) == (0, source.nbytes)
            and all(extent == 1 or same(ours, theirs) for extent, ours, theirs in strides)
            and divisible(start, self.capabilities.alignment)
        )
        if possible:
            buffer.alias_of = target.buffer, start
        return possible

    def note_written_once(self, view: View) -> None:
        """Says that no two steps write one element of its buffer, so they need no barrier."""
        # A shader for packed narrow elements also reads its outputs, through atomics.
        view.buffer.written_once = "narrow_storage" in self.capabilities.features

    # Steps

    def items_to_fill(self, count: int, most: int) -> int:
        """How many of `count` items a thread should take: `most`, unless that idles the device."""
        threads = self.capabilities.compute_units * self.tuning.threads_to_fill
        return most if is_dim(count) else min(power_of_two_up_to(count // threads), most)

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
        loads: int = 0,
    ) -> None:
        """Runs shaders/`shader`.comp on `tensors`, by binding name. None leaves a binding unused.

        Give a number of `threads` or of `groups`, which the shader reads through grid.glsl, or a
        grid of groups. The NARROW and SUBGROUPS variants, and each tensor's `NAME_DTYPE` constant
        and `NAME_offset` push constant, are filled in. `fault` is what report_fault() will raise.
        """
        views = {key: view for key, view in tensors.items() if view is not None}
        device, dtypes = self.capabilities, [view.dtype for view in views.values()]
        module, required_size = choose_variant(shader, variant, dtypes, constants, device)
        interface = module.interface
        constants, push = {**workgroup_within_limits(module, device), **constants}, dict(push)
        if fault:
            constants["FAULT_CODE"] = fault_code(f"{self.name}: {fault}")
        if "PRESERVES_NAN" in interface.constants:
            constants["PRESERVES_NAN"] = device.preserves_nan
        if self.tuning.pack_half_rounds and "PACK_HALF_ROUNDS" in interface.constants:
            constants["PACK_HALF_ROUNDS"] = True

        ranges: list[Range | None] = []
        for binding in interface.bindings:
            view = views.pop(binding.name, None)
            bound, offset = self.bind(view, written=not binding.readonly)
            ranges.append(bound)
            assert f"{binding.name}_offset" in interface.push or not offset, f"{view} is unaligned"
            push[f"{binding.name}_offset"] = offset
            if view is not None and f"{binding.name}_DTYPE" in interface.constants:
                constants.setdefault(f"{binding.name}_DTYPE", storage_code(view.dtype))
        assert not views, f"{shader} has no binding named {set(views)}"

        if groups is None:
            assert threads is not None
            groups = ceil_div(threads, math.prod(interface.workgroup(constants)))
        specialization = module.specialize(constants)
        check_runnable(self.name, module, specialization, device)
        holes: list[tuple[int, Any]] = []
        self.steps.append(
            Dispatch(
                name or self.name,
                module,
                specialization,
                tuple(ranges),
                module.pack(push, holes),
                self._grid(groups),
                subgroup_size or required_size,
                flops,
                tuple(holes),
                loads=loads,
                divisible=True,
            )
        )

    def bind(self, view: View | None, written: bool) -> tuple[Range | None, int]:
        """The range to bind, and the position in it of the view's first element."""
        if view is None or view.size == 0:
            return None, 0
        bound = self.range(view, written)
        if view.dtype.itemsize < WORD_BYTES and "narrow_storage" not in self.capabilities.features:
            bound = bound._replace(end=round_up(bound.end, WORD_BYTES))  # shaders take whole words
        if not self.fits(view):
            nbytes = max(bound.end - bound.begin, view.nbytes)
            raise LimitError(
                f"{self.name}: a tensor of shape {view.shape} spans {nbytes:,} "
                f"bytes, and this device binds at most {self.capabilities.binding_bytes:,}"
            )
        return bound, view.info.offset - bound.begin // view.dtype.itemsize

    def _grid(self, groups: int | tuple[int, int, int]) -> tuple[int, int, int]:
        if not isinstance(groups, tuple):
            rows = 1 if groups <= MAX_GROUPS else ceil_div(groups, MAX_GROUPS)
            groups = ceil_div(groups, rows), rows, 1
        if any(count > MAX_GROUPS for count in groups):
            raise LimitError(
                f"{self.name}: needs {groups} workgroups, {MAX_GROUPS} an axis at most"
            )
        return groups

    def transfer(self, source: View, target: View) -> None:
        """Copies between dense views with no shader, as from and to the host."""
        if source.size:
            read = Range(source.buffer, *source.info.span, written=False)
            self.steps.append(
                Transfer((read, Range(target.buffer, *target.info.span, written=True)))
            )

    def repeat(self, count: int, add_body: Callable[[], object]) -> None:
        """Runs the steps that `add_body` adds `count` times, each time after the one before."""
        outer, self.steps = self.steps, []
        try:
            add_body()
            body = tuple(step for step in self.steps if step is not SyncOp.FLUSH)
        finally:
            self.steps = outer
        self.steps.append(Repeat(count, body))

    def barrier(self) -> None:
        """Rarely needed: the schedule adds barriers where data flows, unless `orders_itself`."""
        self.steps.append(SyncOp.BARRIER)

    def flush(self) -> None:
        self.steps.append(SyncOp.FLUSH)
