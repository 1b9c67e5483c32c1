"""What the passes may and may not change."""

from typing import NamedTuple

from gcops.core.dtypes import FLOAT16, DType


class Options(NamedTuple):
    half_precision: bool = False
    # A Python function must give what it gives eagerly, so float16 rounds after each operator.
    # An ONNX model must give what onnxruntime does, which computes float16 in float32.
    like_eager: bool = True
    # No rounding may depend on what is fused with what.
    repeatable: bool = False

    @property
    def rounds_float16(self) -> bool:
        """Whether a float16 value of the source is rounded even where it is never stored."""
        return self.like_eager or self.repeatable

    def may_reassociate(self, dtype: DType) -> bool:
        """Whether a pass may regroup arithmetic in `dtype`, and so change where it rounds."""
        return dtype.kind == "f" and not (dtype == FLOAT16 and self.like_eager)
