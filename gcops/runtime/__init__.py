"""Devices, tensors and the executor, over the native module."""

from gcops.core.backend import Backend
from gcops.core.operator import set_binder
from gcops.runtime.eager import Eager

Backend.default = _eager = Eager()
set_binder(_eager)
