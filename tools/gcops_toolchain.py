"""Makes .venv/bin/python use the conda toolchain with no variable to export.

tools/setup.sh copies this into the environment, with a .pth file that calls it at start-up.
"""

import ctypes
import os


def activate(prefix: str) -> None:
    if not os.path.isdir(prefix):  # noqa: PTH112 (pathlib would slow every start)
        return
    # The validation layer needs this libstdc++, so it must be loaded before NumPy brings another.
    for library in ("libstdc++.so.6", "libvulkan.so.1"):
        ctypes.CDLL(f"{prefix}/lib/{library}")
    # The ADD forms leave the system's own drivers, and so real GPUs, visible.
    os.environ.setdefault("VK_ADD_DRIVER_FILES", f"{prefix}/share/vulkan/icd.d")
    os.environ.setdefault("VK_ADD_LAYER_PATH", f"{prefix}/share/vulkan/explicit_layer.d")
    os.environ.setdefault("GCOPS_SHADER_TOOLS", f"{prefix}/bin")
