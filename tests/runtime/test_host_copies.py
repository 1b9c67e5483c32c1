"""Large copies on the host, which several threads share."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gcops as gc
from gcops.runtime.host_copies import THREADED_BYTES, THREADED_STRIDED_BYTES, contiguous_copy

WORDS = np.random.default_rng(0).integers(0, 1 << 32, (1501, 1499), np.uint32)
assert WORDS.nbytes > THREADED_STRIDED_BYTES
VIEWS = {
    "whole": WORDS,
    "odd bytes": WORDS.view(np.uint8).ravel()[3 : THREADED_BYTES + 10],
    "read-only": np.frombuffer(WORDS.tobytes(), np.uint16),
    "transposed": WORDS.T,
    "small and transposed": WORDS[:300, :201].T,
    "reversed": WORDS[::-1],
    "one row of columns": WORDS.T[None],
    "broadcast": np.broadcast_to(WORDS[0], (1600, 1499)),
}


@pytest.mark.parametrize("array", VIEWS.values(), ids=VIEWS)
def test_every_layout_is_copied_whole(array):
    copy = contiguous_copy(array)
    assert copy.flags.c_contiguous
    assert np.array_equal(copy, array)


def test_threads_upload_and_read_back_at_once():
    def survives(offset):
        array = WORDS[offset:] + np.uint32(offset)
        return np.array_equal(gc.asarray(array).numpy(), array)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(survives, range(1000, 1008)))


def test_a_forked_child_copies_too(python):
    python("""
        import os, warnings
        import numpy as np
        from gcops.runtime.host_copies import contiguous_copy

        array = np.arange(1 << 20)
        contiguous_copy(array)
        warnings.simplefilter("ignore")  # Python 3.12 warns of a fork beside threads
        if (child := os.fork()) == 0:
            os._exit(not np.array_equal(contiguous_copy(array), array))
        assert os.waitpid(child, 0)[1] == 0
    """)
