"""Constants are on the device once, and folding never makes one larger."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.core.constant import interned


def device_bytes(device, build):
    """The device memory that the result of `build` holds."""
    device.scheduler.sync()
    before = device.memory().used_bytes
    held = build()
    device.scheduler.sync()
    grown = device.memory().used_bytes - before
    del held
    return grown


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("use", [gc.matmul, gc.linear, lambda x, w: x @ w.T.copy()])
def test_a_weight_is_on_the_device_once_for_all_uses_and_shapes(device, rng, use, precision):
    weight = rng.standard_normal((256, 256), np.float32) / 16

    def build():
        program = gc.compile(
            lambda x: use(use(use(x, weight), weight), weight), precision=precision
        )
        for rows in (1, 2, 3):
            program(np.ones((rows, 256), np.float32)).numpy()
        return program

    share = 1 if precision == "fp32" else 0.5
    assert device_bytes(device, build) < 1.5 * share * weight.nbytes


@pytest.mark.parametrize("ids", [np.array(5), np.array([3, -1]), np.array([[0, 7, 7], [1, 2, 9]])])
def test_a_tied_embedding_is_on_the_device_once(device, rng, ids):
    table = rng.integers(-3, 4, (1024, 128)).astype(np.float32)
    program = gc.compile(lambda ids: gc.linear(gc.take(table, ids, axis=0), table))
    assert device_bytes(device, lambda: program(ids).numpy()) < 1.5 * table.nbytes
    assert_array_equal(program(ids), table[ids] @ table.T)


def test_copies_of_one_weight_are_not_folded_together(rng):
    weight, x = rng.integers(-3, 4, (256, 256)).astype(np.float32), np.ones(2048, np.float32)
    program = gc.compile(lambda x: x @ gc.concat([weight] * 8))
    assert_array_equal(program(x), 8 * weight.sum(0))
    assert program.describe()["segments"][0]["nodes"][0]["operator"] == "concat"


def test_an_array_that_changes_between_two_uses():
    def function(x):
        scratch = np.zeros(1 << 15, np.float32)
        for n in range(3):
            scratch[-1] = n
            x = x + scratch
        return x

    assert gc.compile(function)(np.zeros(1 << 15, np.float32))[-1].item() == 3


def test_constants_are_told_apart_by_their_bits():
    arrays = [np.float32([0]), np.float32([-0.0]), np.int32([0]), np.float32([[0]]), np.float32(0)]
    assert len({id(x) for x in [*map(interned, arrays)]}) == len(arrays)
    assert interned(np.float32([np.nan])) is interned(np.float32([np.nan]))


def test_quantized_weights_stay_quantized(device, rng):
    weight, x = rng.integers(-9, 9, (512, 512), np.int8), np.ones((1, 512), np.float32)
    program = gc.compile(lambda x: x @ gc.dequantize_linear(weight, 0.5))
    assert device_bytes(device, lambda: program(x).numpy()) < 1.5 * weight.nbytes
    assert_array_equal(program(x), x @ (weight / 2))


@pytest.mark.parametrize(
    "large",
    [
        lambda: gc.full((512, 512), 2),
        lambda: gc.broadcast_to(np.full(512, 2, np.float32), (512, 512)),
        lambda: np.broadcast_to(np.float32(2), (512, 512)),
    ],
)
def test_a_repeated_value_is_stored_once(device, large):
    x, program = np.ones((1, 512), np.float32), gc.compile(lambda x: x @ large())
    assert device_bytes(device, lambda: program(x).numpy()) < 1 << 16
    assert_array_equal(program(x), 1024)
