"""The operator classes, and the functions that apply them."""

from gcops.core.operator import Operator
from gcops.ops.creation import *
from gcops.ops.elementwise.activation import *
from gcops.ops.elementwise.arithmetic import *
from gcops.ops.elementwise.bitwise import *
from gcops.ops.elementwise.cast import *
from gcops.ops.elementwise.compare import *
from gcops.ops.elementwise.quantize import *
from gcops.ops.elementwise.rounding import *
from gcops.ops.elementwise.transcendental import *
from gcops.ops.fourier import *
from gcops.ops.image.grid_sample import *
from gcops.ops.image.resize import *
from gcops.ops.image.roi_align import *
from gcops.ops.indexing.gather import *
from gcops.ops.indexing.getitem import *
from gcops.ops.indexing.nonzero import *
from gcops.ops.indexing.scatter import *
from gcops.ops.linalg.einsum import *
from gcops.ops.linalg.matmul import *
from gcops.ops.linalg.quantized_matmul import *
from gcops.ops.metadata import *
from gcops.ops.movement.concat import *
from gcops.ops.movement.depth_concat import *
from gcops.ops.movement.fill_border import *
from gcops.ops.movement.pad import *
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
from gcops.ops.python_operators import install_python_operators as _install_python_operators
from gcops.ops.random import *
from gcops.ops.reduction.reduce import *
from gcops.ops.reduction.scan import *
from gcops.ops.sorting.top_k import *

__all__ = [
    "Operator",
    # creation
    "Arange", "Copy", "Empty", "Full",
    "arange", "asarray", "copy", "empty", "full", "ones", "zeros",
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
    "Einsum", "Gemm", "Linear", "MatMul", "QuantizedMatMul",
    "einsum", "gemm", "linear", "matmul", "quantized_matmul",
    # metadata
    "Rank", "Shape", "Size",
    "rank", "shape", "size",
    # movement
    "BroadcastTo", "Concat", "DepthConcatenate", "FillBorder", "Pad", "PermuteDims", "Reshape",
    "Slice", "Tile", "Tril", "Triu",
    "broadcast_to", "concat", "depth_concat", "expand_dims", "fill_border", "flatten", "flip",
    "matrix_transpose", "pad", "permute_dims", "reshape", "split", "squeeze", "stack", "tile",
    "tril", "triu",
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
    "All", "Any", "CumulativeProd", "CumulativeSum", "Max", "Mean", "Min", "Prod", "Sum",
    "all", "any", "cumulative_prod", "cumulative_sum", "max", "mean", "min", "prod", "sum",
    # sorting
    "ArgMaxMin", "Argmax", "Argmin", "Argsort", "Sort", "TopK",
    "arg_max_min", "argmax", "argmin", "argsort", "sort", "top_k",
]  # fmt: skip

_install_python_operators()
