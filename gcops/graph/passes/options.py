"""What the passes may and may not change."""

from typing import NamedTuple

from gcops.core.dtypes import HALVES, DType, is_float


class Options(NamedTuple):
    half_precision: bool = False
    # A Python function must give what it gives eagerly, so float16 rounds after each operator.
    # An ONNX model must give what onnxruntime does, which computes float16 in float32.
    like_eager: bool = True
    # No rounding may depend on what is fused with what.
    repeatable: bool = False

    @property
    def rounds_halves(self) -> bool:
        """Whether a 16-bit float of the source is rounded even where it is never stored."""
        return self.like_eager or self.repeatable

    def may_reassociate(self, dtype: DType) -> bool:
        """Whether a pass may regroup arithmetic in `dtype`, and so change where it rounds."""
        return is_float(dtype) and not (dtype in HALVES and self.like_eager)
