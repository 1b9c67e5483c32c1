"""Every case again, with each operator's inputs and outputs laid out at random.

Programs place results inside concats and read them through views, so a kernel must not take one
operand's alignment for another's.
"""

import zlib

import numpy as np
import pytest

import gcops as gc
from gcops.core.backend import Backend
from gcops.core.tuning import GPU
from gcops.ops.indexing.nonzero import NonzeroCounts
from gcops.runtime.eager import Eager
from gcops.testing.cases import all_cases
from gcops.testing.compare import assert_same

CASES = [x for x in all_cases() if not x.padding and not x.binding_bytes]
POISON = 1  # in each byte, which any dtype can hold


class Scrambled(Eager):
    """It also checks that nothing is written beside an output."""

    def __init__(self, rng):
        self.rng, self.counts = rng, None

    def apply(self, op, inputs, device):
        infos = [x.info for x in inputs]
        results = op.validate(*infos)
        if isinstance(op, NonzeroCounts):  # only nonzero's second pass sees these
            self.counts, total = super().apply(op, inputs, device)
            return self.counts, total
        if op.writes or op.view(*infos) is not None or any(x.padding for x in results):
            return super().apply(op, inputs, device)
        with Backend.default.active():
            sources = [x if x is self.counts else self.laid_out(x.numpy())[1] for x in inputs]
            wholes, outputs = zip(
                *(self.laid_out(poison(x.shape, x.dtype)) for x in results), strict=True
            )
            op.configure(*sources, outputs=list(outputs)).run()
            for whole, output in zip(wholes, outputs, strict=True):
                assert changed_bytes(whole) == changed_bytes(output), (
                    f"{op} wrote beside {output.info}"
                )
        return outputs

    def laid_out(self, array):
        """A tensor with margins and its axes in any order, and the view of it that is `array`."""
        rank, rng = array.ndim, self.rng
        axes = [*range(rank)]
        order = [axes, axes[:1] + axes[2:] + axes[1:2], rng.permutation(rank).tolist()][
            rng.integers(3)
        ]
        stored = array.transpose(order)
        before = rng.choice([0, 0, 0, 0, 1, 3, 4, 8], rank) * (np.arange(rank) >= rank - 2)
        after = rng.choice([0, 0, 0, 1, 4], rank) * (np.arange(rank) >= rank - 2)
        inside = (*map(slice, before.tolist(), (before + stored.shape).tolist()), ...)
        whole = poison(tuple((before + stored.shape + after).tolist()), array.dtype)
        whole[inside] = stored
        whole = gc.asarray(whole)
        return whole, gc.permute_dims(whole[inside], np.argsort(order).tolist())


def poison(shape, dtype):
    return np.full((*shape, dtype.itemsize), POISON, np.uint8).view(dtype)[..., 0]


def changed_bytes(tensor):
    return np.count_nonzero(np.frombuffer(tensor.numpy().tobytes(), np.uint8) != POISON)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=str)
def test_case_in_random_layouts(case, device, pretend):
    rng = np.random.default_rng(zlib.crc32(str(case).encode()))
    if rng.random() < 0.75:
        pretend(tuning=GPU, compute_units=int(rng.choice([1, 64])))
    with Scrambled(rng).active():
        results = case.run(device)
    for got, want in zip(results, case.expected(), strict=True):
        assert_same(got, want, case.tolerance)
