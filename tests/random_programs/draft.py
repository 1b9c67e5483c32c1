"""A program while it is drawn. Each statement runs at once, so rules see real shapes and dtypes."""

import math

import numpy as np

import gcops as gc
from random_programs.bounds import BoundingBackend, require
from random_programs.program import namespace

MAX_ELEMENTS = 512
DATA_SETS = 3  # each argument has this many, for different calls


class Value(str):
    """A variable's name, with the tensor that it holds in the first call."""

    def __new__(cls, name, tensor):
        value = super().__new__(cls, name)
        value.tensor, value.origin = tensor, tensor.memory.origin
        value.shape, value.ndim, value.dtype = tensor.shape, tensor.ndim, tensor.dtype
        return value


def special_values(dtype):
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        return np.array([limits.min, limits.max, limits.max // 2 + 2, 0], dtype)
    largest = np.finfo(dtype).max
    # The last two are subnormal in float16. Devices may flush the subnormals of wider floats.
    return np.array([np.nan, np.inf, -np.inf, -0.0, 0, largest, -largest, 300, 6e-8, -3e-5], dtype)


class Draft:
    def __init__(self, random, precision, data):
        self.random, self.data = random, data  # `data` is "quarters", "fractions" or "special"
        self.rng = np.random.default_rng(random.getrandbits(64))
        self.backend = BoundingBackend(precision)
        self.names = namespace({}, gc.asarray, kernels=False)
        self.arrays, self.closed_over, self.body, self.kinds = {}, [], [], set()
        self.values = []  # those that later statements may use
        self.host_results = []  # names of NumPy arrays that the function returns
        self.extra_arguments = {}  # each parameter's expression, for each data set

    # Choices

    def one(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, kinds="biuf", ranks=range(1, 6), where=lambda x: True):
        """A value of one of NumPy's dtype kinds. Recent ones are likelier, so that chains form."""
        suitable = [
            x for x in self.values if x.dtype.kind in kinds and x.ndim in ranks and where(x)
        ]
        require(suitable)
        return suitable[-1] if self.chance(0.5) else self.one(*suitable)

    def like(self, x):
        return self.pick(ranks=[x.ndim], where=lambda y: (y.shape, y.dtype) == (x.shape, x.dtype))

    def axis(self, x):
        return self.random.randrange(-x.ndim, x.ndim)

    # Data

    def sample(self, shape, dtype, data=None):
        dtype, data = np.dtype(dtype), data or self.data
        if dtype.kind == "b":
            true = 255 if data == "special" else 1  # as some image libraries store it
            return np.asarray(self.rng.integers(0, 2, shape) * true, np.uint8).view(bool)
        whole = self.rng.integers(0 if dtype.kind == "u" else -6, 7, shape)
        if dtype.kind != "f":
            x = np.array(whole, dtype)
        else:
            x = np.array(whole / 4 if data == "quarters" else self.rng.uniform(-2, 2, shape), dtype)
        if data == "special":
            replaced = self.rng.random(shape) < 0.3
            x = np.where(replaced, self.rng.choice(special_values(dtype), shape), x)
        return x

    def array(self, values):
        """The name of a closed-over NumPy array."""
        name = f"k{len(self.arrays)}"
        self.arrays[name] = self.names[name] = values
        return name

    def weights(self, dtype, *shape):
        return self.array(
            self.sample(shape, dtype, "quarters" if self.chance(0.5) else "fractions")
        )

    def number(self, dtype):
        if dtype.kind != "f":
            return self.one(True, False) if dtype.kind == "b" else self.one(0, 1, 2, 3, 100)
        if self.data == "special" and self.chance(0.6):
            return self.one(0.0, 0.0, -0.0, 1.0, math.inf, -math.inf, math.nan, 6e4, 6e-8)
        return self.one(0.0, 1.0, -1.0, 0.5, 2.0, 10.0, 0.1, 3.0)

    def beside(self, x):
        """A number, or the name of an array that broadcasts with `x`."""
        channels = (*x.shape[1:2], *[1] * (x.ndim - 2))
        shape = self.one((), (), (), x.shape[-1:], channels, x.shape)
        return self.array(self.sample(shape, x.dtype)) if shape else self.number(x.dtype)

    def argument(self, make, on_host=False):
        """A further parameter, which only the rule that asks for it uses."""
        name = f"extra{len(self.extra_arguments)}"
        arrays = [self.array(make()) for _ in range(DATA_SETS)]
        self.extra_arguments[name] = arrays if on_host else [f"tensor({x})" for x in arrays]
        self.names[name] = eval(self.extra_arguments[name][0], self.names)
        return name

    # Statements

    def do(self, statement):
        exec(statement, self.names)
        self.body.append(statement)

    def new_name(self):
        return f"v{len(self.body)}"

    def let(self, expression):
        name = self.new_name()
        self.do(f"{name} = {expression}")
        return self.offer(name)

    def offer(self, name):
        """Lets later statements use a variable."""
        tensor = self.names[name]
        require(0 < tensor.size <= MAX_ELEMENTS)
        self.values.append(Value(name, tensor))
        return self.values[-1]
