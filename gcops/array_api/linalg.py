"""The standard's `linalg` extension: its products, norms and views, and no decompositions."""

from gcops.array_api.functions import matmul, trace
from gcops.ops import (
    cross,
    diagonal,
    matrix_norm,
    matrix_power,
    matrix_transpose,
    outer,
    tensordot,
    vecdot,
    vector_norm,
)

__all__ = [
    "cross",
    "diagonal",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_transpose",
    "outer",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]
