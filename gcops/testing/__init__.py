"""Tests for operators and shaders: comparison with a reference, inputs, and static checks."""

from gcops.testing.checks import ShaderReport, check_shader
from gcops.testing.compare import EXACT, TOLERANCES, Tolerance, assert_same
from gcops.testing.inputs import edge_shapes, edge_sizes, extremes, seeded, ties, values
from gcops.testing.matching import assert_matches
from gcops.testing.models import ModelReport, verify_model

__all__ = [
    "EXACT",
    "TOLERANCES",
    "ModelReport",
    "ShaderReport",
    "Tolerance",
    "assert_matches",
    "assert_same",
    "check_shader",
    "edge_shapes",
    "edge_sizes",
    "extremes",
    "seeded",
    "ties",
    "values",
    "verify_model",
]
