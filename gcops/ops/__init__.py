"""The operators. Each module's `__all__` lists its operator classes and their functions."""

import inspect as _inspect

from gcops.core.array import FUNCTIONS as _FUNCTIONS
from gcops.core.operator import Operator as Operator
from gcops.ops.activations import *
from gcops.ops.arithmetic import *
from gcops.ops.bitwise import *
from gcops.ops.borders import *
from gcops.ops.casting import *
from gcops.ops.comparison import *
from gcops.ops.creation import *
from gcops.ops.depth import *
from gcops.ops.descriptors import *
from gcops.ops.exponential import *
from gcops.ops.fourier import *
from gcops.ops.gathering import *
from gcops.ops.indexing import *
from gcops.ops.joining import *
from gcops.ops.linear.convolution import *
from gcops.ops.linear.heads import *
from gcops.ops.linear.matmul import *
from gcops.ops.masks import *
from gcops.ops.norms import *
from gcops.ops.padding import *
from gcops.ops.pooling import *
from gcops.ops.probabilities import *
from gcops.ops.quantization import *
from gcops.ops.randomness import *
from gcops.ops.recurrent import *
from gcops.ops.reductions import *
from gcops.ops.reshaping import *
from gcops.ops.resizing import *
from gcops.ops.response import *
from gcops.ops.rounding import *
from gcops.ops.scans import *
from gcops.ops.scattering import *
from gcops.ops.selection import *
from gcops.ops.standardizing import *
from gcops.ops.triangles import *
from gcops.ops.trigonometry import *
from gcops.ops.views import *

_FUNCTIONS.update({name: x for name, x in globals().items() if _inspect.isfunction(x)})
