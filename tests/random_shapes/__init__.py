"""Random functions and ONNX graphs, each called on a random series of shapes.

    check(draw_function(seed))      # raises unless every call equals a fresh trace's
    check(draw_model(seed))

`python -m random_shapes FIRST END`, with tests/ on PYTHONPATH, runs a range of seeds.
"""

from random_shapes.checking import Tally, check
from random_shapes.functions import draw_function
from random_shapes.models import draw_model

__all__ = ["Tally", "check", "draw_function", "draw_model"]
