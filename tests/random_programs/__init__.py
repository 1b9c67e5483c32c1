"""Random programs, to check that a compiled function gives what it gives eagerly.

    check(draw(seed))                           # on the default device
    with NumpyBackend().active():               # with no device
        check(draw(seed), compile=...)

`python -m random_programs FIRST END`, with tests/ on PYTHONPATH, runs a range of seeds.
"""

from random_programs.backend import NumpyBackend, NumpyTensor
from random_programs.checking import check, check_on_numpy
from random_programs.drawing import draw
from random_programs.program import Program

__all__ = ["NumpyBackend", "NumpyTensor", "Program", "check", "check_on_numpy", "draw"]
