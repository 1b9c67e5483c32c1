"""Everyday shapes beside those that the kernels were first tuned for."""

from collections.abc import Iterator
from functools import partial

from trials import (
    Operand,
    Trial,
    attention,
    below,
    convolution,
    distinct_below,
    positive,
    product,
    true_above,
)


def floats(*shape: int, dtype: str = "float32") -> Operand:
    return Operand(shape, dtype)


def indices(limit: int, *shape: int) -> Operand:
    return Operand(shape, "int64", values=below(limit))


def everyday_trials() -> Iterator[Trial]:
    yield from _ordering()
    yield from _streaming()
    yield from _indexing()
    for dtype in ("float32", "float16"):
        yield from _products(dtype)


def _ordering() -> Iterator[Trial]:
    for shape in ((1 << 22,), (1 << 25,), (4096, 1000), (8, 128256)):
        yield Trial("sort", floats(*shape), axis=-1)
    yield Trial("top_k", floats(1 << 24), k=10000)
    yield Trial("top_k", floats(64, 100000), k=2000)
    yield Trial("top_k", floats(1000, 4096), k=10, axis=0)
    for shape in ((64, 50257), (1 << 22, 10)):
        yield Trial("argmax", floats(*shape), axis=1)


def _streaming() -> Iterator[Trial]:
    long = floats(1 << 25)
    for x in (long, floats(4096, 4096)):
        yield Trial("cumulative_sum", x, axis=0)
    for axis in (0, 1):
        yield Trial("sum", floats(1 << 23, 3), axis=axis)
    yield Trial("mean", floats(64, 256, 56, 56), axis=(0, 2, 3))
    for x in (floats(512, 50257), floats(8, 21, 512, 512)):
        yield Trial("softmax", x, axis=1)
    yield Trial("add", floats(4097, 4099), floats(4099))
    frames = Operand((8, 1080, 1920, 3), "uint8", values=below(99))
    yield Trial("add", frames, frames._replace(shape=(3,)))
    yield Trial("sin", long)
    yield Trial("pow", long._replace(values=positive), long)
    yield Trial("permute", floats(32, 512, 512, 3), axes=(0, 3, 1, 2))
    yield Trial("concat", *[floats(1024, 33)] * 100, axis=1)
    widths = (0, 0), (0, 0), (3, 3), (3, 3)
    yield Trial("pad", floats(32, 64, 256, 256), widths=widths, mode="reflect")
    yield Trial("resize", floats(8, 3, 1080, 1920), sizes=(8, 3, 640, 640))
    yield Trial("resize", floats(8, 64, 128, 128), sizes=(8, 64, 512, 512))
    yield Trial("max_pool", floats(64, 64, 112, 112), kernel=(3, 3), strides=2, pads=1)
    yield Trial("stft", floats(1, 480000), frame_length=400, frame_step=160)
    yield Trial("stft", floats(16, 480000), frame_length=2048, frame_step=512)


def _indexing() -> Iterator[Trial]:
    yield Trial("take", floats(50000, 768), indices(50000, 65536), axis=0)
    updates = indices(1000, 1 << 22), floats(1 << 22)
    yield Trial("put_along_axis", floats(1000), *updates, axis=0, reduction="add")
    rows = Operand((65536, 1), "int64", values=distinct_below(100000))
    yield Trial("scatter_nd", floats(100000, 256), rows, floats(65536, 256))
    yield Trial("nonzero", Operand((1 << 24,), "bool", values=true_above(1)))


def _products(dtype: str) -> Iterator[Trial]:
    of = partial(floats, dtype=dtype)
    yield product("matmul", of(1, 4096), of(4096, 14336))
    yield product("linear", of(1, 4096), of(14336, 4096))
    yield product("linear", of(16, 4096), of(4096, 4096))
    for x in (of(2047, 2047), of(100000, 8, 8)):
        yield product("matmul", x, x)
    yield convolution("conv", of(16, 128, 128, 128), (128, 128, 3, 3), pads=1)
    yield convolution("conv", of(32, 96, 56, 56), (96, 1, 7, 7), pads=3, groups=96)
    yield convolution("conv", of(1, 1, 4096, 4096), (1, 1, 5, 5), pads=2)
    yield convolution("conv_transpose", of(8, 256, 64, 64), (256, 128, 4, 4), strides=2, pads=1)
    yield attention(of(1, 32, 2048, 128), 2048)
    yield attention(of(2, 8, 4096, 40), 4096)
    yield attention(of(1, 32, 1, 128), 8192)
