"""Runs a user's kernel for `assert_matches`: its inputs are sent, and its outputs allocated."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gcops.core.array import Array
from gcops.core.errors import ArgumentError
from gcops.ops.creation import asarray
from gcops.runtime.device import Device
from gcops.runtime.image import Image, Sampler
from gcops.runtime.kernel import Kernel, missing_references
from gcops.spirv.descriptors import Binding
from gcops.testing.compare import poison


class _Slot(NamedTuple):
    """What a positional input goes to: a binding, or a buffer reference that has no value yet."""

    readonly: bool
    binding: Binding | None = None
    option: str = ""  # "push" or "uniforms"
    name: str = ""

    @property
    def is_array(self) -> bool:
        return self.binding is not None and self.binding.length is not None

    @property
    def is_counter(self) -> bool:
        return self.binding is not None and self.binding.is_counter


def on_host(inputs: Sequence[Any]) -> list[Any]:
    """Copies for the reference, which gets no samplers."""
    return [_copy(x) for x in inputs if not isinstance(x, Sampler)]


def _copy(x: Any) -> Any:
    if isinstance(x, Image):
        return x.numpy()
    is_list = isinstance(x, list | tuple)
    if is_list and x and all(isinstance(item, Array | np.ndarray | Image | Sampler) for item in x):
        copies = on_host(x)
        return np.array(copies) if len({(y.shape, y.dtype) for y in copies}) == 1 else copies
    return np.array(x)


def run_kernel(
    kernel: Kernel,
    inputs: Sequence[Any],
    wanted: Sequence[Any],
    device: Device,
    options: Mapping[str, Any],
) -> tuple[list[Any], list[Any]]:
    """The results, and what is wanted of each. An array of descriptors gives one for each."""
    slots = _slots(kernel, options)
    outputs, values = _assigned(kernel, slots, inputs, wanted)
    pairs = zip(slots, values, strict=True)
    sent = [_each(slot, partial(_sent, slot, device), value) for slot, value in pairs]

    options = dict(options)
    for slot, tensor in zip(slots, sent, strict=True):
        if slot.option:
            options[slot.option] = {**(options.get(slot.option) or {}), slot.name: tensor}
    kernel(*sent[: len(kernel.bindings)], **options)

    results: list[Any] = []
    expected: list[Any] = []
    for n, want in zip(outputs, wanted, strict=True):
        results += sent[n] if slots[n].is_array else [sent[n]]
        expected += list(want) if slots[n].is_array else [want]
    return [x.numpy() for x in results], [np.asarray(x) for x in expected]


def _slots(kernel: Kernel, options: Mapping[str, Any]) -> list[_Slot]:
    pushed, uniforms = {*options, *(options.get("push") or ())}, options.get("uniforms") or ()
    references = missing_references(kernel, pushed, uniforms)
    return [_Slot(x.readonly, x) for x in kernel.bindings] + [
        _Slot(x.readonly, None, x.keyword, x.name) for x in references
    ]


def _assigned(
    kernel: Kernel, slots: Sequence[_Slot], inputs: Sequence[Any], wanted: Sequence[Any]
) -> tuple[list[int], list[Any]]:
    """The slots that are outputs, and a value for every slot."""
    counters = [n for n, x in enumerate(slots) if x.is_counter]
    writable = [n for n, x in enumerate(slots) if not x.readonly and not x.is_counter]
    if len(wanted) > len(writable):  # then the reference gives the counters too
        writable = sorted(writable + counters)
    outputs = writable[len(writable) - len(wanted) :]
    # A kernel that works in place gets its outputs, so counters are the first to be left out.
    choices: list[list[int]] = [[], counters, outputs, [*{*outputs, *counters}]]
    left_out = next((x for x in choices if len(inputs) + len(x) == len(slots)), None)
    if len(wanted) > len(writable) or left_out is None:
        raise ArgumentError(
            f"{kernel.name}: has {len(slots)} binding(s), {len(writable)} of them writable; "
            f"got {len(inputs)} input(s), and {len(wanted)} result(s) from the reference"
        )

    values = list(inputs)
    for n in sorted(left_out):
        if slots[n].is_counter:
            values.insert(n, np.zeros(1, np.int32))
        else:
            values.insert(n, _each(slots[n], _poison_like, wanted[outputs.index(n)]))
    return outputs, values


def _poison_like(want: Any) -> Any:
    return poison(np.shape(want), np.asarray(want).dtype)


def _each(slot: _Slot, function: Callable[[Any], Any], value: Any) -> Any:
    return [function(x) for x in value] if slot.is_array else function(value)


def _sent(slot: _Slot, device: Device, x: Any) -> Any:
    if isinstance(x, Image | Sampler):
        return x
    if slot.binding and slot.binding.image and slot.binding.type.is_image:
        return Image(x, device, kind=slot.binding.image.kind)
    return asarray(x, device)
