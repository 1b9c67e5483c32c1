"""Runs a Python program with gcops in the place of onnxruntime.

usage: python -m gcops.onnxruntime (SCRIPT | -m MODULE | -c CODE) [ARGUMENT ...]
"""

import runpy
import sys
from pathlib import Path
from types import ModuleType

from gcops.onnxruntime.installation import install


def main() -> None:
    match sys.argv[1:]:
        case ["-m", module, *arguments]:
            install()
            sys.argv[:] = [module, *arguments]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case ["-c", code, *arguments]:
            install()
            sys.argv[:] = ["-c", *arguments]
            program = sys.modules["__main__"] = ModuleType("__main__")  # where pickle looks
            exec(compile(code, "<string>", "exec"), vars(program))
        case ["-h" | "--help"]:
            print(__doc__)
        case [script, *arguments] if not script.startswith("-"):
            if not Path(script).exists():
                sys.exit(f"gcops.onnxruntime: there is no script {script}")
            if not sys.flags.safe_path:
                sys.path[0] = str(Path(script).resolve().parent)  # as `python SCRIPT` has it
            install()
            sys.argv[:] = [script, *arguments]
            runpy.run_path(script, run_name="__main__")
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
