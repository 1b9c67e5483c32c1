"""Finds the shaders that `gcops check` and the pytest plugin check."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from gcops.core.errors import ArgumentError
from gcops.spirv.glslang import SUFFIXES, has_shader_suffix


def find_shaders(paths: Iterable[Path]) -> list[Path]:
    """Each file itself, and the shaders under each folder. Links are followed; none comes twice."""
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
    return list(by_target.values())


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
                    if has_shader_suffix(entry.name) or _may_be_a_lost_folder(entry):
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
