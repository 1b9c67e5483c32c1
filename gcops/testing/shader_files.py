"""Finds the shaders that `gcops check` and the pytest plugin check."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from gcops.core.errors import ArgumentError, ShaderError
from gcops.spirv.glslang import SUFFIXES, has_shader_suffix
from gcops.spirv.module import instructions
from gcops.spirv.opcodes import ExecutionModel, Op
from gcops.spirv.sources import read_file

OTHER_STAGES = re.compile(
    r"\.(vert|frag|geom|tesc|tese|mesh|task|rgen|rint|rahit|rchit|rmiss|rcall)(\.glsl)?$",
    re.IGNORECASE,
)


def find_shaders(paths: Iterable[Path]) -> tuple[list[Path], int]:
    """Each file itself and the shaders under each folder, and a count of those of other stages.

    Links are followed; none comes twice.
    """
    by_target: dict[str, Path] = {}
    for path in paths:
        if not os.path.lexists(path):
            raise ArgumentError(f"{path}: no such file or folder")
        files = sorted(_search(path)) if path.is_dir() else [path]
        if not files:
            raise ArgumentError(f"{path}: holds no shaders ({', '.join(SUFFIXES)})")
        # Of a file and a link to it, the file is the one to name.
        for file in sorted(files, key=os.path.islink):
            by_target.setdefault(os.path.realpath(file), file)
    compute = [file for file in by_target.values() if not _is_of_another_stage(file)]
    if by_target and not compute:
        first, *others = by_target.values()
        rest = f", nor are the {len(others)} other file(s)" if others else ""
        raise ArgumentError(f"{first}: not a compute shader{rest}")
    return compute, len(by_target) - len(compute)


def _is_of_another_stage(file: Path) -> bool:
    if file.suffix.lower() != ".spv":
        return bool(OTHER_STAGES.search(file.name))
    stages: set[int] = set()
    with suppress(ShaderError):  # checking it will say what is wrong
        for op, words in instructions(read_file(file)):
            if op == Op.ENTRY_POINT:
                stages.update(words[:1])
            elif stages:
                return ExecutionModel.GL_COMPUTE not in stages
    return False


def _search(top: Path) -> Iterator[Path]:
    """Leaves out hidden files and folders. A folder that can't be listed is an error."""
    pending, seen = deque([top]), set()
    while pending:
        folder = pending.popleft()
        if (target := folder.resolve()) in seen:
            continue
        seen.add(target)
        try:
            for entry in sorted(folder.iterdir()):
                if entry.name.startswith("."):
                    continue
                if not entry.is_dir():
                    is_shader = has_shader_suffix(entry.name) or OTHER_STAGES.search(entry.name)
                    if is_shader or _may_be_a_lost_folder(entry):
                        yield entry
                elif entry.is_symlink():
                    pending.append(entry)  # last, so that a folder goes by its real name
                else:
                    pending.appendleft(entry)
        except OSError as error:
            raise ArgumentError(f"{error.filename}: can't be searched: {error.strerror}") from None


def _may_be_a_lost_folder(path: Path) -> bool:
    """A dangling link, unless it has another file type's extension. Reading it then reports it."""
    return not path.exists() and not path.suffix[1:].isalpha()
