"""Random trials for every operator family: shapes, layouts and dtypes that nobody tuned for."""

import math
import random
from collections.abc import Callable

from trials import (
    Operand,
    Shape,
    Trial,
    ascending,
    attention,
    below,
    complex_normal,
    convolution,
    distinct_below,
    normal,
    positive,
    product,
    true_above,
)

FLOATS = ("float32", "float32", "float16")
NUMBERS = (*FLOATS, "int32", "int64", "uint8")


class Draw(random.Random):
    """Each method named in FAMILIES gives a trial whose largest tensor has about `elements`."""

    def __init__(self, seed: str, most_elements: int) -> None:
        super().__init__(seed)
        self.elements = self.between(max(most_elements // 16, 64), most_elements)

    def between(self, low: int, high: int) -> int:
        """Every order of magnitude is as likely."""
        return round(math.exp(self.uniform(math.log(low), math.log(max(low, high)))))

    def extent(self, low: int, high: int) -> int:
        """Half of them are round numbers."""
        extent = self.between(low, high)
        return extent if extent < 16 or self.random() < 0.5 else extent // 16 * 16

    def shape(self, rank: int = 0) -> Shape:
        extents, left = [], self.elements
        for _ in range((rank or self.randint(1, 4)) - 1):
            extents.append(self.extent(2, math.isqrt(left)))
            left = max(left // extents[-1], 2)
        return tuple(self.sample([*extents, left], len(extents) + 1))

    def tensor(self, dtypes: tuple[str, ...], shape: Shape = ()) -> Operand:
        dtype = self.choice(dtypes)
        layout = self.choice(["dense"] * 4 + ["transposed", "sliced"])
        return Operand(
            shape or self.shape(), dtype, layout, normal if dtype in FLOATS else below(99)
        )

    def image(self, channels: int = 0, rank: int = 2) -> Operand:
        channels = channels or self.choice([1, 3, self.extent(8, 512), self.extent(8, 512)])
        batch = self.between(1, 32)
        side = max(round((self.elements / channels / batch) ** (1 / rank)), 8)
        layout = self.choice(["dense", "dense", "channels last"]) if rank == 2 else "dense"
        return Operand((batch, channels, *[side] * rank), self.choice(FLOATS), layout)

    def axis(self, x: Operand) -> int:
        return self.choice([len(x.shape) - 1, self.randrange(len(x.shape))])

    def elementwise(self) -> Trial:
        if self.random() < 0.4:
            operator = self.choice(["exp", "log", "tanh", "cos", "sigmoid", "gelu", "sqrt", "erf"])
            return Trial(operator, self.tensor(FLOATS)._replace(values=positive))
        x = self.tensor(NUMBERS)
        if self.random() < 0.2:
            return Trial("astype", x, dtype="float16" if x.dtype == "float32" else "float32")
        other = self.tensor((x.dtype,), tuple(self.choice([n, n, 1]) for n in x.shape))
        return Trial(self.choice(["add", "multiply", "maximum", "less"]), x, other)

    def movement(self) -> Trial:
        x = self.tensor(NUMBERS, self.shape(self.randint(2, 4)))
        axis, rank, parts = self.axis(x), len(x.shape), self.between(2, 64)
        part = x._replace(shape=tuple(-(-n // parts) if n == max(x.shape) else n for n in x.shape))
        widths = (0, 0), (0, 0), *[(self.randint(1, 5),) * 2] * 2
        return self.choice(
            [
                Trial("permute", x, axes=tuple(self.sample(range(rank), rank))),
                Trial("concat", *[part] * parts, axis=axis),
                Trial(
                    "pad", self.image(), widths=widths, mode=self.choice(["constant", "reflect"])
                ),
                Trial("tril", x),
                Trial("roll", x, shift=self.randrange(1, x.shape[axis]), axis=axis),
                Trial("repeat", part, repeats=parts, axis=axis),
            ]
        )

    def indexing(self) -> Trial:
        x = self.tensor(FLOATS, self.shape(self.randint(1, 3)))
        axis = self.axis(x)
        extent = x.shape[axis]
        picks = Operand(x.shape, "int64", values=below(extent))
        rows = Operand((max(x.shape[0] // 2, 1), 1), "int64", values=distinct_below(x.shape[0]))
        sums = Operand(x.shape)
        mask = Operand(x.shape, "bool", values=true_above(self.uniform(-1, 3)))
        return self.choice(
            [
                Trial("take", x, picks._replace(shape=(extent,)), axis=axis),
                Trial("take_along_axis", x, picks, axis=axis),
                Trial("put_along_axis", sums, picks, sums, axis=axis, reduction="add"),
                Trial("scatter_nd", x, rows, Operand((rows.shape[0], *x.shape[1:]), x.dtype)),
                Trial("nonzero", mask),
                Trial("mask", x, mask),
            ]
        )

    def reduction(self) -> Trial:
        operator = self.choice(["sum", "mean", "max", "argmax", "cumulative_sum"])
        # PyTorch widens integers for a sum, and adds float16 in float16 for a running one.
        dtypes = {"max": NUMBERS, "argmax": NUMBERS, "cumulative_sum": ("float32",)}
        x = self.tensor(dtypes.get(operator, FLOATS))
        return Trial(operator, x, axis=self.axis(x))

    def statistics(self) -> Trial:
        x, numbers = self.tensor(FLOATS), self.tensor(NUMBERS)
        axis = self.choice([self.axis(x), self.axis(x), None])
        order = self.choice([1, 2, 3, math.inf])
        return self.choice(
            [
                *[Trial(operator, x, axis=axis) for operator in ("var", "std")],
                # A long row's sum of sizes is past float16.
                Trial("vector_norm", x._replace(dtype="float32"), axis=axis, ord=order),
                Trial("vector_norm", x, axis=axis, ord=2),
                Trial(self.choice(["count_nonzero", "diff"]), numbers, axis=self.axis(numbers)),
            ]
        )

    def sorting(self) -> Trial:
        self.elements //= 2
        x = self.tensor(NUMBERS, self.shape(self.randint(1, 2)))
        axis = self.axis(x)
        if self.random() < 0.5:
            return Trial("top_k", x, k=self.between(1, min(x.shape[axis], 20000)), axis=axis)
        return Trial(self.choice(["sort", "argsort"]), x, axis=axis)

    def searching(self) -> Trial:
        self.elements //= 2
        dtype, count = self.choice(["float32", "int32", "int64"]), self.between(2, self.elements)
        x = Operand((self.elements,), dtype, values=below(self.between(2, 1 << 24)))
        counts = x._replace(dtype="int64", values=below(self.randint(2, 8)))
        return self.choice(
            [
                Trial("searchsorted", Operand((count,), values=ascending), Operand(x.shape)),
                Trial("isin", x, x._replace(shape=(count,))),
                Trial(self.choice(["unique_values", "unique_counts", "unique_inverse"]), x),
                Trial("repeat", x, counts, axis=0),
            ]
        )

    def normalization(self) -> Trial:
        x, groups = self.tensor(FLOATS, self.shape(self.randint(2, 3))), self.choice([4, 8, 32])
        return self.choice(
            [
                Trial(self.choice(["softmax", "log_softmax"]), x, axis=self.axis(x)),
                Trial(self.choice(["layer_norm", "rms_norm"]), x, Operand(x.shape[-1:], x.dtype)),
                Trial("group_norm", self.image(groups * self.between(1, 16)), num_groups=groups),
            ]
        )

    def images(self) -> Trial:
        side, strides, scale = self.choice([2, 3, 3, 5]), self.randint(1, 2), self.uniform(0.3, 3)
        window = {"kernel": (side, side), "strides": strides, "pads": (side - 1) // 2}
        if self.random() < 0.5:
            return Trial(self.choice(["max_pool", "average_pool"]), self.image(), **window)
        self.elements = int(self.elements / max(scale, 1) ** 2)
        x = self.image()
        return Trial("resize", x, sizes=(*x.shape[:2], *[round(n * scale) for n in x.shape[2:]]))

    def matmul(self) -> Trial:
        side, dtype = math.isqrt(self.elements), (self.choice(FLOATS),)
        if self.random() < 0.25:
            m, k, n = (self.extent(2, side // 8) for _ in range(3))
            batch = max(self.elements // max(m * k, k * n, m * n), 1)
            return product("matmul", *(self.tensor(dtype, (batch, *x)) for x in ((m, k), (k, n))))
        k = self.extent(max(side // 64, 2), 4 * side)
        n = self.extent(max(side // 64, 2), self.elements // k)
        m = self.choice([self.between(1, 32), self.extent(32, self.elements // max(k, n))])
        if m <= 32:
            n = max(self.elements // k, 1)
        operator, b = self.choice([("matmul", (k, n)), ("linear", (n, k))])
        return product(operator, self.tensor(dtype, (m, k)), Operand(b, *dtype))

    def convolution(self) -> Trial:
        self.elements //= 4
        rank, side = self.choice([1, 2, 2, 2, 2, 3]), self.choice([1, 3, 3, 5, 7])
        x = self.image(rank=rank)
        channels, kernel = x.shape[1], [min(side, 3) if rank == 3 else side] * rank
        outputs = self.extent(max(channels // 2, 1), min(max(2 * channels, 32), 512))
        window = {"strides": self.choice([1, 1, 2]), "pads": kernel[0] // 2}
        return self.choice(
            [
                *[convolution("conv", x, (outputs, channels, *kernel), **window)] * 2,
                convolution("conv", x, (channels, 1, *kernel), groups=channels, **window),
                convolution("conv_transpose", x, (channels, outputs, *kernel), **window),
            ]
        )

    def attention(self) -> Trial:
        width = self.choice([32, 40, 48, 64, 64, 72, 80, 96, 128, 128, 160, 256])
        keys = self.extent(16, math.isqrt(self.elements))
        queries = self.choice([keys, keys, self.between(1, 8), self.extent(16, 4 * keys)])
        heads = max(self.elements // (4 * max(keys, queries) * width), 1)
        q = Operand((1, heads, queries, width), self.choice(["float16", "float32"]))
        return attention(q, keys, causal=queries == keys and self.random() < 0.5)

    def fourier(self) -> Trial:
        length = self.extent(16, 4 * math.isqrt(self.elements))
        length = self.choice([length, 1 << length.bit_length() - 1])
        if self.random() < 0.5:
            shape, axis = (max(self.elements // 2 // length, 1), length), self.choice([0, 1, 1])
            z = Operand(shape if axis else shape[::-1], "complex64", values=complex_normal)
            operator, x = self.choice([("fft", z), ("ifft", z), ("rfft", Operand(z.shape))])
            return Trial(operator, x, axis=axis)
        step = max(length // self.choice([1, 2, 4]), 1)
        batch = self.between(1, 16)
        x = Operand((batch, max(self.elements * step // length // batch, length)))
        return Trial("stft", x, frame_length=length, frame_step=step)


FAMILIES: tuple[Callable[[Draw], Trial], ...] = (
    Draw.elementwise,
    Draw.movement,
    Draw.indexing,
    Draw.reduction,
    Draw.statistics,
    Draw.sorting,
    Draw.searching,
    Draw.normalization,
    Draw.images,
    Draw.matmul,
    Draw.convolution,
    Draw.attention,
    Draw.fourier,
)
