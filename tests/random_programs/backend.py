"""An eager backend in NumPy, whose views share memory and whose writes happen in place."""

import dataclasses

import numpy as np

import gcops as gc
from gcops.core.array import HostArray
from gcops.core.backend import Backend, current
from gcops.core.operator import unwritable


def window(flat, info, dtype):
    """The elements of a flat buffer that `info` selects, as a NumPy view."""
    strides = [stride * flat.itemsize for stride in info.strides]
    return np.ndarray(info.shape, dtype, flat, info.offset * flat.itemsize, strides)


def evaluate(op, arrays):
    """The reference's results as a list, not yet rounded to the output dtypes."""
    results = op.reference(*arrays)
    return list(results) if isinstance(results, tuple | list) else [results]


class Memory:
    """The flat buffer that a tensor and its views share."""

    def __init__(self, info):
        self.elements = np.zeros(info.storage_bytes // info.dtype.itemsize, info.dtype)


class NumpyTensor(gc.Array):
    def __init__(self, memory, info):
        self.memory, self.info = memory, info

    @property
    def elements(self):
        """A view of the memory, where `numpy` gives a copy."""
        return window(self.memory.elements, self.info, self.dtype)

    def seen_as(self, info):
        return type(self)(self.memory, info)

    def with_padding(self):
        return self.seen_as(self.info.bordered(self.padding))

    def numpy(self, padded=False):
        seen = self.with_padding() if padded else self
        return current().read(seen, False, seen.elements.copy)


class NumpyBackend(Backend):
    """While it is active, gcops functions take and give NumpyTensors."""

    def allocate(self, info):
        return NumpyTensor(Memory(info), info)

    def to_device(self, x, device=None, padding=None):
        if not isinstance(x, HostArray):
            return x
        tensor = self.allocate(gc.TensorInfo(x.shape, x.dtype, padding) if padding else x.info)
        values = x.numpy()
        tensor.elements[...] = values.view(np.uint8) != 0 if x.dtype == bool else values
        return tensor

    def apply(self, op, inputs, device=None):
        infos = [x.info for x in inputs]
        results = op.validate(*infos)
        for index in op.writes:
            if isinstance(inputs[index], HostArray):
                raise unwritable(op, index)
        inputs = [self.to_device(x) for x in inputs]
        if (view := op.view(*infos)) is not None:
            return [inputs[0].seen_as(view)]
        outputs = [inputs[n] for n in op.writes] or [self.allocate(info) for info in results]
        targets = outputs
        if isinstance(op, gc.ops.FillBorder):
            # Its reference gives the planes with the border around them.
            border = inputs[0].padding if op.border is None else gc.Border.of(op.border)
            op = dataclasses.replace(op, border=border)
            targets = [inputs[0].seen_as(infos[0].bordered(border))]
        with np.errstate(all="ignore"):
            self.compute(op, inputs, targets)
        return outputs

    def compute(self, op, inputs, targets):
        results = evaluate(op, [x.elements for x in inputs])
        for target, result in zip(targets, results, strict=True):
            target.elements[...] = result
