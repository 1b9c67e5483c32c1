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
    on_lattice,
    positive,
    product,
    scaled,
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

    def creation(self) -> Trial:
        dtype, (rows, columns) = self.choice(NUMBERS), self.shape(2)
        return self.choice(
            [
                Trial("full", shape=self.shape(), value=7, dtype=dtype),
                Trial("arange", stop=self.elements, dtype=self.choice(["int32", "int64"])),
                Trial("linspace", start=-3, stop=5, num=self.elements),
                Trial("eye", n_rows=rows, n_cols=columns, dtype=dtype),
            ]
        )

    def randomness(self) -> Trial:
        if self.random() < 0.3:
            return Trial("dropout", self.tensor(FLOATS), ratio=self.choice([0.1, 0.5]))
        operator = self.choice(["random_uniform", "random_normal"])
        return Trial(operator, shape=self.shape(), dtype=self.choice(FLOATS))

    def complex(self) -> Trial:
        self.elements //= 2
        z = self.tensor(FLOATS)._replace(dtype="complex64", values=complex_normal)
        side = math.isqrt(self.elements) // 2
        m, k, n = (self.extent(max(side // 8, 2), side) for _ in range(3))
        a, b = (z._replace(shape=shape) for shape in ((m, k), (k, n)))
        return self.choice(
            [
                Trial(self.choice(["abs", "exp", "sqrt"]), z),
                Trial(self.choice(["add", "multiply"]), z, z._replace(layout="dense")),
                Trial("sum", z, axis=self.axis(z)),
                product("matmul", a, b),
            ]
        )

    def recurrent(self) -> Trial:
        operator, gates = self.choice([("lstm", 4), ("gru", 3), ("rnn", 1)])
        side, dtype = math.isqrt(self.elements), self.choice(FLOATS)
        units, inputs = (self.extent(max(side // 32, 2), side // 4) for _ in range(2))
        x = Operand((self.between(8, 256), self.between(1, 64), inputs), dtype)
        # Larger weights make the states chaotic, and then no two libraries agree.
        weights = (
            Operand((1, gates * units, n), dtype, values=scaled(n**-0.5 / 2))
            for n in (inputs, units)
        )
        flops = 2 * math.prod(x.shape[:2]) * gates * units * (inputs + units)
        as_in_cudnn = {"linear_before_reset": True} if operator == "gru" else {}
        return Trial(operator, x, *weights, flops=flops, **as_in_cudnn)

    def layers(self) -> Trial:
        """What models do between their GEMMs, and the families above leave out."""
        x, image = self.tensor(FLOATS), self.image()._replace(dtype="float32")
        (batch, channels, side, _), rows = (
            image.shape,
            self.extent(2, math.isqrt(self.elements) // 8),
        )
        grid = Operand((batch, side, side, 2), values=on_lattice)
        heads = Operand((max(self.elements // rows // max(rows, 32) // 4, 1), rows, 4, 32), x.dtype)
        return self.choice(
            [
                Trial("where", Operand(x.shape, "bool", values=true_above(0)), x, x),
                Trial("batch_norm", image, *[Operand((channels,), values=positive)] * 4),
                Trial("grid_sample", image, grid),
                Trial("einsum", heads, heads, equation="bqhd,bkhd->bhqk"),
            ]
        )

    def transformer(self) -> Trial:
        """Attention as models call it: on strided and grouped heads, or with a mask."""
        plain, group = self.attention(), self.choice([1, 4, 8])
        (_, heads, queries, width), keys = plain.operands[0].shape, plain.operands[1].shape[-2]
        shape = 1, -(-heads // group) * group, queries, width
        q = plain.operands[0]._replace(shape=shape, layout=self.choice(["dense", "heads inside"]))
        if self.random() < 0.5:
            return attention(q, keys, Operand((queries, keys), q.dtype), group=group)
        return attention(q, keys, group=group, **plain.keywords)

    def dtypes(self) -> Trial:
        """The dtypes that the other families leave out."""
        x = self.tensor(("bfloat16", "bfloat16", "float64", "int8", "int16"))
        if x.dtype.startswith("int"):
            along_axis = Trial(self.choice(["max", "sort"]), x, axis=self.axis(x))
            return self.choice([Trial("add", x, x), along_axis])
        x, side = x._replace(values=normal), math.isqrt(self.elements) // 2
        m, k, n = (self.extent(max(side // 8, 2), side) for _ in range(3))
        return self.choice(
            [
                Trial("add", x, x),
                Trial(self.choice(["exp", "tanh"]), x),
                Trial(self.choice(["sum", "softmax", "max", "sort"]), x, axis=self.axis(x)),
                product("matmul", Operand((m, k), x.dtype), Operand((k, n), x.dtype)),
            ]
        )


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
    Draw.creation,
    Draw.randomness,
    Draw.complex,
    Draw.recurrent,
    Draw.layers,
    Draw.transformer,
    Draw.dtypes,
)
