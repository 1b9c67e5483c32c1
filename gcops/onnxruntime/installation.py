"""Makes `import onnxruntime` give `gcops.onnxruntime`."""

import sys
from importlib.machinery import PathFinder
from pathlib import Path

# With this on sys.path, importlib.metadata finds an onnxruntime, and so do the processes that
# multiprocessing starts. Its metadata is an egg-info, since the build drops every dist-info.
STAND_IN = str(Path(__file__).with_name("stand_in"))


def install() -> None:
    """From now on, `import onnxruntime` gives this module, whether or not that is installed.

    Call it before importing the packages that use onnxruntime: they keep what they have imported.
    """
    face = sys.modules[__package__]
    if sys.modules.get("onnxruntime") is face:
        return
    for name in [x for x in sys.modules if x.partition(".")[0] == "onnxruntime"]:
        del sys.modules[name]
    for name, module in list(sys.modules.items()):
        if module is face or name.startswith(f"{__package__}.capi"):
            sys.modules[name.removeprefix("gcops.")] = module

    others = [x for x in sys.path if x != STAND_IN]
    sys.path[:] = [STAND_IN, *others]
    # A real onnxruntime still lends its tools, such as `quantization`, which then run on gcops.
    real = PathFinder.find_spec("onnxruntime", others)
    if real and real.origin and real.submodule_search_locations:
        face.__path__ = [*real.submodule_search_locations, *face.__path__]
