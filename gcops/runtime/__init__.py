"""Devices, tensors and the executor, over the native module."""

from gcops.core.backend import Backend
from gcops.runtime.eager import Eager

Backend.default = Eager()
