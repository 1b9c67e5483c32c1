"""One call of a user's kernel, as an operator that works in place."""

import struct
from collections.abc import Sequence
from typing import Any, NoReturn

from gcops.core.capabilities import Capabilities
from gcops.core.dims import divisible, is_dim
from gcops.core.errors import LimitError, UnsupportedError
from gcops.core.operator import Layout, Operator
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.ir import Dispatch, Range, Resources, View
from gcops.lowering.plan import Plan
from gcops.runtime.discovery import VECTOR_LOAD_BYTES
from gcops.runtime.formats import channels_of
from gcops.runtime.image import refuse_images_in_a_program
from gcops.sanitizer.sites import Kind
from gcops.spirv.descriptors import DescriptorType
from gcops.spirv.requirements import Requirements
from gcops.spirv.shader import Shader, Specialization

WORD_BYTES = 4


class Launch(Operator):
    """Its outputs are the inputs that it may write.

    The inputs are the memory behind each descriptor that has some, then behind each address, then
    the group counts of an indirect dispatch.
    """

    kernel: str
    shader: Shader
    specialization: Specialization
    requirements: Requirements
    push: tuple[int, ...]  # as 32-bit words, which may be Dims
    groups: tuple[int, int, int]
    ignored: frozenset[Kind]
    resources: Resources | None

    layout = Layout.ANY
    foldable = False
    takes_records = True
    takes_storage_dtypes = True
    takes_complex = True

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.kernel

    @property
    def writes(self) -> tuple[int, ...]:  # type: ignore[override]
        written = [not x.readonly for x in self.shader.interface.descriptors_with_memory]
        written += [x.written for x in self.resources.addresses] if self.resources else []
        return tuple(n for n, is_written in enumerate(written) if is_written)

    def input_name(self, index: int) -> str:
        addresses = [x.name for x in self.resources.addresses] if self.resources else []
        descriptors = map(str, self.shader.interface.descriptors_with_memory)
        return [*descriptors, *addresses, "groups"][index]

    def attributes(self) -> dict[str, Any]:
        groups = [repr(n) if is_dim(n) else n for n in self.groups]
        return {
            "groups": "indirect" if self._is_indirect else groups,
            "push": self._fixed_push().hex(),
        }

    @property
    def _is_indirect(self) -> bool:
        return bool(self.resources and self.resources.indirect)

    def _fixed_push(self) -> bytes:
        return struct.pack(f"<{len(self.push)}I", *(0 if is_dim(x) else x for x in self.push))

    def infer(self, *inputs: TensorInfo, **_: Any) -> list[TensorInfo]:
        if any(x.type.is_image for x in self.shader.interface.bindings):
            refuse_images_in_a_program(self.name)
        return [inputs[n] for n in self.writes]

    def reference(self, *inputs: Any, **_: Any) -> NoReturn:
        raise UnsupportedError(f"{self.name}: a Kernel has no NumPy reference of its own")

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        self._check_runnable(plan.capabilities)
        bound = inputs[:-1] if self._is_indirect else inputs
        # In a compiled program, the producer of a tensor may have chosen another layout for it.
        copies: dict[object, View] = {}
        descriptors = len(self.shader.interface.descriptors_with_memory)
        for n, x in enumerate(bound):
            if (x.buffer, x.info) not in copies:
                is_usable = n >= descriptors and _is_addressable(x)
                copies[x.buffer, x.info] = x if is_usable else plan.contiguous(x)
        views = [copies[x.buffer, x.info] for x in bound]
        ranges = self._ranges(plan, views)
        if self._is_indirect:
            counts = inputs[-1] if inputs[-1].info.is_dense else plan.contiguous(inputs[-1])
            ranges.append(_whole(counts, written=False))

        holes = tuple((n * WORD_BYTES, x) for n, x in enumerate(self.push) if is_dim(x))
        plan.steps.append(
            Dispatch(
                self.name,
                self.shader,
                self.specialization,
                tuple(ranges),
                self._fixed_push(),
                self.groups,
                dynamic_push=holes,
                ignored=self.ignored,
                resources=self.resources,
            )
        )
        for n in self.writes:
            if views[n].buffer is not inputs[n].buffer:
                plan.copy(views[n], inputs[n])

    def _check_runnable(self, device: Capabilities) -> None:
        if lacking := self.requirements.lacking(device):
            raise UnsupportedError(f"{self.name}: {lacking}")
        for excess in self.requirements.excesses(device):
            raise LimitError(f"{self.name}: {excess.message}")
        if any(n > limit for n, limit in zip(self.groups, device.groups, strict=False)):
            raise LimitError(
                f"{self.name}: {self.groups} workgroups pass the limit, {device.groups}"
            )

    def _ranges(self, plan: Plan, views: Sequence[View]) -> list[Range | None]:
        """One for each descriptor, then one for each address."""
        ranges: list[Range | None] = []
        waiting = iter(views)
        for n, binding in enumerate(self.shader.interface.descriptors):
            if not binding.type.has_memory:
                ranges.append(None)
            elif binding.type is DescriptorType.STORAGE_BUFFER:
                ranges.append(plan.bind(next(waiting), not binding.readonly)[0])
            else:
                view = next(waiting)
                if binding.type.is_texel_buffer:
                    self._check_texel_count(plan.capabilities, n, view)
                ranges.append(_whole(view, not binding.readonly))
        for address in self.resources.addresses if self.resources else ():
            ranges.append(_whole(next(waiting), address.written))
        return ranges

    def _check_texel_count(self, device: Capabilities, descriptor: int, view: View) -> None:
        assert self.resources is not None
        texels = view.size // channels_of(self.resources.descriptors[descriptor].format)
        if texels > device.texels:
            raise LimitError(
                f"{self.name}: {self.shader.interface.descriptors[descriptor]} has {texels:,} "
                f"texels, and the limit is {device.texels:,}"
            )


def _is_addressable(view: View) -> bool:
    return view.info.is_dense and divisible(view.info.span[0], VECTOR_LOAD_BYTES)


def _whole(view: View, written: bool) -> Range | None:
    """Unlike a storage buffer's range, it has no limit."""
    return Range(view.buffer, *view.info.span, written) if view.size else None
