"""The pools: what a block holds, how many allocations they make, and what they keep."""

import numpy as np
import pytest
from gcops_native import vulkan

import gcops as gc


def copy_bytes(device, source, target, nbytes):
    read = vulkan.Operand(0, 0, nbytes, vulkan.Access.READ)
    written = vulkan.Operand(1, 0, nbytes, vulkan.Access.WRITE)
    device._queue.run(vulkan.Commands([vulkan.Transfer(read, written)]), [source, target], True)


@pytest.mark.parametrize("nbytes", [5, 6, 7, 8])
def test_an_operand_reaches_to_the_end_of_its_buffers_last_word_and_no_further(device, nbytes):
    source, target = gc.asarray(np.arange(12, dtype=np.uint8)), gc.zeros(nbytes, np.uint8)
    copy_bytes(device, source._buffer, target._buffer, 8)
    assert target.numpy().tolist() == list(range(nbytes))
    with pytest.raises(gc.ArgumentError, match="outside its tensors"):
        copy_bytes(device, source._buffer, target._buffer, 9)
