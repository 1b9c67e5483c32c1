"""The standard's `fft` extension, which is `gcops.fft`."""

from gcops.fft import *  # noqa: F403
from gcops.fft import __all__ as __all__
