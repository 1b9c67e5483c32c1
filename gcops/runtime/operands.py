"""Checks the tensors, images and samplers of a call against what the kernel declares."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gcops.core.array import Array, operand
from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import DType
from gcops.core.errors import ArgumentError, DTypeError, ShapeError
from gcops.lowering.ir import DescriptorValue
from gcops.runtime.block_values import Address
from gcops.runtime.discovery import VECTOR_LOAD_BYTES
from gcops.runtime.formats import CHANNELS, channels_of, declared_format, view_format
from gcops.runtime.image import Image, Sampler
from gcops.runtime.tensor import Tensor
from gcops.spirv.blocks import Layouts, Record, elements_of
from gcops.spirv.descriptors import UNSIZED, Binding, DescriptorType, ImageType, element_type
from gcops.spirv.module import Module

_NO_VALUE = DescriptorValue()


class Operands:
    """For one kernel."""

    def __init__(self, name: str, module: Module, layouts: Layouts) -> None:
        self._name, self._module, self._layouts = name, module, layouts

    def elements(self, binding: Binding, argument: Any) -> Sequence[Any]:
        """One for each of the binding's descriptors."""
        if binding.length is None:
            return [argument]
        is_list = isinstance(argument, list | tuple) and len(argument) > 0
        if not is_list or binding.length not in (UNSIZED, len(argument)):
            got = f"{len(argument)}" if isinstance(argument, list | tuple) else _kind_of(argument)
            raise ArgumentError(
                f"{self._name}: {binding} is an array, so it needs a list of "
                f"{binding.length or 'one or more'}, got {got}"
            )
        return list(argument)

    def descriptor(self, binding: Binding, argument: Any) -> tuple[Array | None, DescriptorValue]:
        """The memory behind it, and what else it holds."""
        what = f"{self._name}: {binding}"
        if binding.type is DescriptorType.STORAGE_BUFFER:
            x = _tensor(what, argument)
            if x.dtype.names:
                self._check_record(
                    what, x, [element_type(self._module, v) for v in binding.variables]
                )
            else:
                _check_elements(what, x, binding.elements)
            _check_dense(what, x, lambda device: device.alignment)
            return x, _NO_VALUE
        if binding.image is None:
            if not isinstance(argument, Sampler):
                raise ArgumentError(f"{what} needs a gcops.Sampler, got {_kind_of(argument)}")
            return None, DescriptorValue(filter=argument.filter, address=argument.address)
        if binding.type.is_texel_buffer:
            return _texel_buffer(what, binding.image, argument)
        return _image(what, binding, binding.image, argument)

    def address(self, address: Address) -> Array:
        what = f"{self._name}: {address.field.name}"
        if isinstance(address.tensor, int | float | np.generic):
            raise ArgumentError(f"{what} needs a tensor, or None for null, got {address.tensor!r}")
        x = _tensor(what, address.tensor)
        if address.pointee and x.dtype.names:
            self._check_record(what, x, [address.pointee])
        elif address.pointee:
            _check_elements(what, x, elements_of(self._module, address.pointee))
        _check_dense(what, x, lambda _: VECTOR_LOAD_BYTES)  # the default buffer_reference_align
        return x

    def group_counts(self, x: Array) -> Array:
        if x.dtype != np.uint32:
            raise DTypeError(f"{self._name}: groups on the device are 3 of uint32, got {x.info}")
        if x.size != 3:
            raise ShapeError(f"{self._name}: groups on the device are 3 of uint32, got {x.info}")
        return x

    def _check_record(self, what: str, x: Array, blocks: Sequence[int]) -> None:
        """One of the blocks at the binding must have the dtype's layout."""
        faults = [_layout_fault(self._layouts.record(block), x.dtype) for block in blocks]
        if all(faults):
            raise DTypeError(f"{what} {faults[0]}; got {x.dtype}")


def _kind_of(argument: Any) -> str:
    return type(argument).__name__


def _tensor(what: str, argument: Any) -> Array:
    try:
        return operand(argument)
    except DTypeError:
        raise ArgumentError(f"{what} needs a tensor, got {_kind_of(argument)}") from None


def _check_elements(what: str, x: Array, elements: frozenset[DType]) -> None:
    if not any(_can_hold(x.dtype, element) for element in elements or [x.dtype]):
        wanted = " or ".join(sorted(map(str, elements)))
        raise DTypeError(f"{what} holds {wanted}, got a tensor of {x.dtype}")


def _can_hold(dtype: DType, element: DType) -> bool:
    """A block of unsigned `element`s takes any dtype no larger. Others need its size and kind."""
    if element.kind == "u":
        return dtype.itemsize <= element.itemsize
    return dtype.itemsize == element.itemsize and (dtype.kind == "f") == (element.kind == "f")


def _check_dense(what: str, x: Array, alignment_on: Callable[[Capabilities], int]) -> None:
    alignment = alignment_on(x.device.capabilities) if isinstance(x, Tensor) else VECTOR_LOAD_BYTES
    if not x.info.is_dense or x.info.span[0] % alignment:
        raise ArgumentError(
            f"{what} needs a dense tensor that starts at a multiple of {alignment} bytes, "
            f"got {x.info} at byte {x.info.span[0]}; gcops.copy(tensor) makes one"
        )


def _scalars_in(dtype: DType, start: int = 0) -> Iterator[tuple[int, DType]]:
    """Each with its offset."""
    if dtype.fields:
        for field, offset, *_ in dtype.fields.values():
            yield from _scalars_in(field, start + offset)
    elif dtype.subdtype:
        for offset in range(0, dtype.itemsize, dtype.base.itemsize):
            yield from _scalars_in(dtype.base, start + offset)
    else:
        yield start, dtype


def _layout_fault(record: Record, dtype: DType) -> str | None:
    """The dtype may have more fields, as padding. A block of bare scalars needs no layout."""
    scalars = dict(_scalars_in(dtype))
    if record.stride and len(record.fields) == 1:
        (field,) = record.fields.values()
        element = np.dtype(field.format)
        is_flat = record.stride == len(field.offsets) * element.itemsize
        if is_flat and all(_can_hold(x, element) for x in scalars.values()):
            return None
    for name, (code, offsets, _) in record.fields.items():
        for offset in offsets:
            if offset not in scalars or not _can_hold(scalars[offset], np.dtype(code)):
                return f"has the {np.dtype(code)} of '{name}' at byte {offset}"
    if record.stride not in (None, dtype.itemsize):
        return f"has elements {record.stride} bytes apart, and the dtype's are {dtype.itemsize}"
    return None


def _texel_buffer(what: str, image: ImageType, argument: Any) -> tuple[Array, DescriptorValue]:
    """Where the shader declares no format, a last axis of 2 or 4 holds the channels."""
    x = _tensor(what, argument)
    if declared := declared_format(image):
        channels = channels_of(declared)
    else:
        channels = int(x.shape[-1]) if x.ndim > 1 and int(x.shape[-1]) in CHANNELS else 1
    name = view_format(what, image, x.dtype, channels)
    if x.size == 0 or x.size % channels:
        raise ShapeError(f"{what} needs one or more whole texels of {name}, got shape {x.shape}")
    _check_dense(what, x, lambda device: device.texel_alignment)
    return x, DescriptorValue(name)


def _image(
    what: str, binding: Binding, declared: ImageType, image: Any
) -> tuple[Array, DescriptorValue]:
    if not isinstance(image, Image):
        raise ArgumentError(f"{what} needs a gcops.Image, got {_kind_of(image)}")
    if image.kind != declared.kind:
        raise ShapeError(f"{what} needs an Image with kind={declared.kind!r}, got {image}")
    name = view_format(what, declared, image.dtype, image._memory.shape[-1])
    if binding.type is not DescriptorType.COMBINED_IMAGE_SAMPLER:
        return image._memory, DescriptorValue(name)
    return image._memory, DescriptorValue(name, image.sampler.filter, image.sampler.address)
