"""The operator classes, and the functions that apply them."""

from gcops.core.operator import Operator
from gcops.ops.complex.forms import register_complex_forms as _register_complex_forms
from gcops.ops.complex.parts import *
from gcops.ops.creation import *
from gcops.ops.elementwise.activation import *
from gcops.ops.elementwise.arithmetic import *
from gcops.ops.elementwise.bitwise import *
from gcops.ops.elementwise.cast import *
from gcops.ops.elementwise.compare import *
from gcops.ops.elementwise.quantize import *
from gcops.ops.elementwise.rounding import *
from gcops.ops.elementwise.transcendental import *
from gcops.ops.fourier.dft import *
from gcops.ops.grids import *
from gcops.ops.image.grid_sample import *
from gcops.ops.image.resize import *
from gcops.ops.image.roi_align import *
from gcops.ops.indexing.gather import *
from gcops.ops.indexing.getitem import *
from gcops.ops.indexing.nonzero import *
from gcops.ops.indexing.scatter import *
from gcops.ops.linalg.einsum import *
from gcops.ops.linalg.matmul import *
from gcops.ops.linalg.norms import *
from gcops.ops.linalg.products import *
from gcops.ops.linalg.quantized_matmul import *
from gcops.ops.metadata import *
from gcops.ops.methods.protocols import install_methods as _install_methods
from gcops.ops.movement.axes import *
from gcops.ops.movement.concat import *
from gcops.ops.movement.depth_concat import *
from gcops.ops.movement.fill_border import *
from gcops.ops.movement.pad import *
from gcops.ops.movement.repeat import *
from gcops.ops.movement.reshape import *
from gcops.ops.movement.triangular import *
from gcops.ops.movement.views import *
from gcops.ops.nn.attention import *
from gcops.ops.nn.batch_norm import *
from gcops.ops.nn.cache import *
from gcops.ops.nn.conv import *
from gcops.ops.nn.local_response_norm import *
from gcops.ops.nn.norm import *
from gcops.ops.nn.pool import *
from gcops.ops.nn.recurrent import *
from gcops.ops.nn.rotary import *
from gcops.ops.nn.softmax import *
from gcops.ops.random import *
from gcops.ops.reduction.diff import *
from gcops.ops.reduction.reduce import *
from gcops.ops.reduction.scan import *
from gcops.ops.reduction.variance import *
from gcops.ops.sorting.search import *
from gcops.ops.sorting.top_k import *
from gcops.ops.sorting.unique import *

__all__ = [
    "Operator",
    # complex
    "Conj", "Imag", "Real", "conj", "imag", "real",
    # creation
    "Arange", "Copy", "Empty", "Eye", "Full", "Linspace", "Meshgrid",
    "arange", "asarray", "copy", "empty", "empty_like", "eye", "full", "full_like", "linspace",
    "meshgrid", "ones", "ones_like", "zeros", "zeros_like",
    # elementwise
    "Abs", "AbsoluteDifference", "Acos", "Acosh", "Add", "Asin", "Asinh", "Astype", "Atan",
    "Atan2", "Atanh", "Bitcast", "BitwiseAnd", "BitwiseInvert", "BitwiseOr",
    "BitwiseRightShift", "BitwiseXor", "Ceil", "Clip", "Copysign", "Cos", "Cosh",
    "DequantizeLinear", "Divide", "DynamicQuantizeLinear", "Elu", "Equal", "Erf", "Exp",
    "Expm1", "Floor", "FloorDivide", "Fmod", "Gelu", "Greater", "GreaterEqual", "Hypot",
    "Isfinite", "Isinf", "Isnan", "LeakyRelu", "Less", "LessEqual", "Log", "Log10", "Log1p",
    "Log2", "Logaddexp", "LogicalAnd", "LogicalNot", "LogicalOr", "LogicalXor", "Maximum",
    "Minimum", "Multiply", "Negative", "Nextafter", "NotEqual", "Positive", "Pow",
    "QuantizeLinear", "Reciprocal", "Relu", "Remainder", "Round", "ShiftLeft", "Sigmoid",
    "Sign", "Signbit", "Sin", "Sinh", "Softplus", "Sqrt", "Square", "Subtract", "Tan", "Tanh",
    "Trunc", "Where",
    "abs", "absolute_difference", "acos", "acosh", "add", "asin", "asinh", "astype", "atan",
    "atan2", "atanh", "bitcast", "bitwise_and", "bitwise_invert", "bitwise_left_shift",
    "bitwise_or", "bitwise_right_shift", "bitwise_xor", "ceil", "clip", "copysign", "cos",
    "cosh", "dequantize_linear", "divide", "dynamic_quantize_linear", "elu", "equal", "erf",
    "exp", "expm1", "floor", "floor_divide", "fmod", "gelu", "greater", "greater_equal",
    "hypot", "isfinite", "isinf", "isnan", "leaky_relu", "less", "less_equal", "log", "log10",
    "log1p", "log2", "logaddexp", "logical_and", "logical_not", "logical_or", "logical_xor",
    "maximum", "minimum", "multiply", "negative", "nextafter", "not_equal", "positive", "pow",
    "quantize_linear", "reciprocal", "relu", "remainder", "round", "shift_left", "sigmoid",
    "sign", "signbit", "sin", "sinh", "softplus", "sqrt", "square", "subtract", "tan", "tanh",
    "trunc", "where",
    # fourier
    "stft",
    # image
    "GridSample", "Resize", "RoiAlign",
    "grid_sample", "resize", "roi_align",
    # indexing
    "GatherNd", "Nonzero", "PutAlongAxis", "ScatterNd", "Take", "TakeAlongAxis",
    "gather_nd", "index", "nonzero", "put_along_axis", "scatter_nd", "take", "take_along_axis",
    # linalg
    "Cross", "Einsum", "Gemm", "Linear", "MatMul", "MatrixNorm", "MatrixPower", "Outer",
    "QuantizedMatMul", "Tensordot", "Vecdot", "VectorNorm",
    "cross", "einsum", "gemm", "linear", "matmul", "matrix_norm", "matrix_power", "matrix_trace",
    "outer", "quantized_matmul", "tensordot", "vecdot", "vector_norm",
    # metadata
    "Rank", "Shape", "Size",
    "rank", "shape", "size",
    # movement
    "BroadcastTo", "Concat", "DepthConcatenate", "Diagonal", "FillBorder", "Pad", "PermuteDims",
    "Repeat", "Reshape", "Roll", "Slice", "Tile", "Tril", "Triu",
    "broadcast_arrays", "broadcast_to", "concat", "depth_concat", "diagonal", "expand_dims",
    "fill_border", "flatten", "flip", "matrix_transpose", "moveaxis", "pad", "permute_dims",
    "repeat", "reshape", "roll", "split", "squeeze", "stack", "tile", "tril", "triu", "unstack",
    # nn
    "Attention", "AveragePool", "BatchNorm", "Conv", "ConvTranspose", "GroupNorm", "Gru",
    "InstanceNorm", "LayerNorm", "LocalResponseNorm", "LogSoftmax", "Lstm", "MaxPool",
    "NormalizePlanarYuv", "RmsNorm", "Rnn", "RotaryEmbedding", "Softmax", "WriteCache",
    "attention", "average_pool", "batch_norm", "conv", "conv_transpose", "group_norm", "gru",
    "instance_norm", "layer_norm", "local_response_norm", "log_softmax", "lstm", "max_pool",
    "normalize_planar_yuv", "rms_norm", "rnn", "rotary_embedding", "softmax", "write_cache",
    # random
    "Dropout", "RandomNormal", "RandomUniform",
    "dropout", "random_normal", "random_uniform",
    # reduction
    "All", "Any", "CountNonzero", "CumulativeProd", "CumulativeSum", "Diff", "Max", "Mean",
    "Min", "Prod", "Std", "Sum", "Var",
    "all", "any", "count_nonzero", "cumulative_prod", "cumulative_sum", "diff", "max", "mean",
    "min", "prod", "std", "sum", "var",
    # sorting
    "ArgMaxMin", "Argmax", "Argmin", "Argsort", "Isin", "Searchsorted", "Sort", "TopK", "Unique",
    "arg_max_min", "argmax", "argmin", "argsort", "isin", "searchsorted", "sort", "top_k",
    "unique_all", "unique_counts", "unique_inverse", "unique_values",
]  # fmt: skip

_install_methods()
_register_complex_forms()
