"""Tensor operators as GLSL compute shaders, on any Vulkan device."""

from typing import TYPE_CHECKING

from gcops import graph as graph
from gcops import ops as ops
from gcops import reference as reference
from gcops.core.array import FUNCTIONS as _FUNCTIONS
from gcops.core.errors import *
from gcops.core.info import Border as Border
from gcops.core.info import TensorInfo as TensorInfo
from gcops.graph.program import Program as Program
from gcops.graph.program import compile as compile
from gcops.runtime.device import Device as Device
from gcops.runtime.device import default_device as default_device
from gcops.runtime.discovery import devices as devices
from gcops.runtime.kernel import Kernel as Kernel
from gcops.runtime.layer import Layer as Layer
from gcops.runtime.tensor import Tensor as Tensor
from gcops.runtime.tracing import trace as trace

# The functions stand here too; the operator classes only in gcops.ops.
if TYPE_CHECKING:
    from gcops.ops import *
globals().update(_FUNCTIONS)
del TYPE_CHECKING
