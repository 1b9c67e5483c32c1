"""A drawn program: Python source, the arrays that it names, and the calls to make."""

import dataclasses
import textwrap
from typing import NamedTuple

import numpy as np

import gcops as gc
from random_programs import writes


class Call(NamedTuple):
    preparation: list[str]  # statements that make the arguments, and may change closed-over tensors
    arguments: str
    overwritten: int | None  # the result that the caller then writes to


class Expected(NamedTuple):
    values: np.ndarray
    bounds: np.ndarray  # absolute, for each element; 0 asks for the same bits
    padded: bool


@dataclasses.dataclass
class Program:
    seed: int
    precision: str
    arrays: dict[str, np.ndarray]
    closed_over: list[str]  # statements
    parameters: list[str]
    body: list[str]
    calls: list[Call]
    kinds: set[str]  # what it exercises
    expected: dict[str, Expected] = dataclasses.field(default_factory=dict)  # by label

    def definition(self):
        header = f"def function({', '.join(self.parameters)}):"
        return "\n".join([*self.closed_over, header, textwrap.indent("\n".join(self.body), "    ")])

    def __str__(self):
        lines = [f"# seed {self.seed}, precision {self.precision}", self.definition()]
        for n, call in enumerate(self.calls):
            lines += ["", f"# call {n}", *call.preparation, f"results = function({call.arguments})"]
            if call.overwritten is not None:
                lines.append(f"overwrite(results[{call.overwritten}])")
        return "\n".join(lines)

    def listing(self):
        """The source, and then the arrays."""
        arrays = (f"{name} = np.{x.dtype}({x.tolist()})" for name, x in self.arrays.items())
        return "\n".join([str(self), "", *arrays])


def namespace(arrays, tensor, kernels):
    """The globals of a program's source."""
    runs = []

    def hold_sometimes(x):
        """Keeps every other `x` alive, as a reference cycle does until Python collects it."""
        runs.append(None if len(runs) % 2 else x)
        return x

    return {
        "gc": gc,
        "np": np,
        "inf": np.inf,
        "nan": np.nan,
        "tensor": tensor,
        "copy_into": writes.copy_into,
        "add_into": writes.add_into,
        "add_by_kernel": writes.add_by_kernel if kernels else writes.add_as_kernel_would,
        "hold_sometimes": hold_sometimes,
        **{name: x.copy() for name, x in arrays.items()},
    }


def overwrite(result):
    """Shows which tensors share memory with a result, and whether the program kept it."""
    if isinstance(result, np.ndarray):
        result[...] = 7
    else:
        writes.copy_into(result, np.full(result.shape, 7).astype(result.dtype))


def run(program, tensor=gc.asarray, compile=None, kernels=False):
    """Makes the calls, and yields a label and an array for all that the caller can see.

    An array may change once the next is asked for. With no `compile`, the function runs eagerly.
    """
    names = namespace(program.arrays, tensor, kernels)
    exec(program.definition(), names)
    function, earlier = names["function"], {}
    for n, call in enumerate(program.calls):
        exec("\n".join(call.preparation), names)
        arguments = eval(f"[{call.arguments}]", names)
        if compile and n == 0:
            function = compile(function, *arguments, precision=program.precision)
        results = function(*arguments)
        visible = {f"result {index}": x for index, x in enumerate(results)}
        visible |= {name: x for name, x in names.items() if isinstance(x, gc.Array)}
        yield from ((f"{name} after call {n}", x) for name, x in visible.items())
        if call.overwritten is not None:
            overwrite(results[call.overwritten])
            when = f"after call {n} and the write to result {call.overwritten}"
            yield from ((f"{name} {when}", x) for name, x in visible.items())
        earlier |= {f"result {index} of call {n}": x for index, x in enumerate(results)}
    yield from ((f"{name} after the last call", x) for name, x in earlier.items())
