"""GLSL sources with their includes, made ready for glslang, and mapped back for its messages."""

import codecs
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gcops.core.errors import ShaderError

MAX_INCLUDE_DEPTH = 24  # glslang has no limit, and follows a cycle until memory runs out

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)', re.MULTILINE)
VERSION = re.compile(r"^[ \t]*#[ \t]*version\b.*\n", re.MULTILINE)
COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
WINDOWS_DEVICE = re.compile(r"(aux|con|nul|prn|com\d|lpt\d)\b", re.IGNORECASE)  # no file's name


class Diagnostic(NamedTuple):
    """An error or a warning about a shader. `line` is None where no one line is at fault."""

    file: str
    line: int | None
    severity: str  # "error" or "warning"
    message: str
    source: str = ""  # the text of that line

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        quoted = f"\n    {self.source}" if self.source else ""
        return f"{place}: {self.severity}: {self.message}{quoted}"


class SourceFile(NamedTuple):
    name: str  # as the user knows it
    text: str

    def diagnostic(self, line: int | None, severity: str, message: str) -> Diagnostic:
        lines = self.text.rstrip("\n").split("\n")
        line = line and min(line, len(lines))  # an unexpected end lies past the last line
        source = lines[line - 1].strip() if line else ""
        return Diagnostic(self.name, line or None, severity, message, source)


def read_file(path: Path) -> bytes:
    try:
        if path.is_symlink() and not path.exists():
            raise ShaderError(f"{path}: a dangling link, to {path.readlink()}")
        if path.exists() and not path.is_file():
            raise ShaderError(f"{path}: not a file")
        data = path.read_bytes()
    except OSError as error:
        raise ShaderError(f"{path}: can't be read: {error.strerror}") from None
    except ValueError as error:
        raise ShaderError(f"{str(path)!r}: not a file name: {error}") from None
    if data.startswith(b"version https://git-lfs"):
        raise ShaderError(f"{path}: a Git LFS pointer, not a shader; run `git lfs pull`")
    return data


def source_file(name: str, data: bytes) -> SourceFile:
    """With no byte order mark, and with Unix line ends, the last line's too."""
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    if "\0" in text:
        raise ShaderError(f"{name}: binary data, neither GLSL nor SPIR-V")
    return SourceFile(name, re.sub(r"\r\n?", "\n", text).removesuffix("\n") + "\n")


def _without_comments(text: str) -> str:
    """Every other character keeps its position."""
    return COMMENT.sub(lambda comment: re.sub(r".", " ", comment[0]), text)


def _split_at_version(text: str) -> tuple[str, str]:
    """All up to the end of the #version line, if there is one, and the rest."""
    version = VERSION.search(_without_comments(text))
    end = version.end() if version else 0
    return text[:end], text[end:]


class Sources:
    """A shader and all that it may include, under plain names in one flat folder.

    `flattened` is everything that the compiler sees, wherever the files are and however they are
    encoded. An include is looked for beside its includer, beside the shader, then in `folders`.
    The `preamble` is included after the shader's #version line, and gives one if it has none.
    """

    def __init__(
        self,
        main: SourceFile,
        folder: Path | None,
        folders: Sequence[Path],
        preamble: SourceFile | None = None,
    ) -> None:
        if not main.text.strip():
            raise ShaderError(f"{main.name}: empty, where a shader was expected")
        head, body = _split_at_version(main.text)
        next_line = head.count("\n") + 1
        preamble_head, preamble_body = _split_at_version(preamble.text if preamble else "")
        if not (head := head or preamble_head):
            raise ShaderError(
                f"{main.name}: not a GLSL shader: it has no #version line, nor a preamble with one"
            )
        self.main = main
        self.flattened: dict[str, str] = {}
        self.originals: dict[str, SourceFile] = {}
        self._folders = [folder, *folders] if folder else list(folders)
        self._included: dict[tuple[Path, int], str] = {}

        self.entry = self._name(f"{Path(main.name).stem}.comp", main)
        if preamble or INCLUDE.search(body):
            head += "#extension GL_GOOGLE_include_directive : enable\n"
            if preamble:
                text = "\n" * preamble_head.count("\n") + preamble_body
                name = self._name(Path(preamble.name).name, preamble)
                self.flattened[name] = self._resolve_includes(text, folder, 0)
                head += f'#include "{name}"\n'
            head += f"#line {next_line}\n"
        self.flattened[self.entry] = head + self._resolve_includes(body, folder, 0)

    def find(self, pattern: str) -> Iterator[tuple[SourceFile, int]]:
        """The files and lines where `pattern` stands outside comments."""
        for file in dict.fromkeys(self.originals.values()):
            for found in re.finditer(pattern, _without_comments(file.text)):
                yield file, file.text.count("\n", 0, found.start()) + 1

    def _name(self, wanted: str, file: SourceFile) -> str:
        name = re.sub(r"[^\w.]", "_", wanted, flags=re.ASCII)[-100:]
        if WINDOWS_DEVICE.match(name):
            name = f"_{name}"
        while name.lower() in map(str.lower, self.originals):
            name = f"{len(self.originals)}.{name}"
        self.originals[name] = file
        return name

    def _resolve_includes(self, text: str, folder: Path | None, depth: int) -> str:
        """A bad include becomes an #error, which counts only if the preprocessor gets there."""

        def resolve(include: re.Match[str]) -> str:
            if depth == MAX_INCLUDE_DEPTH:
                return "#error includes nest too deep or form a cycle\n#define GCOPS_TOO_DEEP"
            places = [folder, *self._folders] if folder else self._folders
            candidates = (place / (include[1] or include[2]) for place in places)
            path = next(filter(os.path.isfile, candidates), None)
            if path is None:
                return "#error the included file is not in any include folder"
            return f'#include "{self._add_include(path, depth + 1)}"'

        return INCLUDE.sub(resolve, text)

    def _add_include(self, path: Path, depth: int) -> str:
        key = path.resolve(), depth
        if key not in self._included:
            file = source_file(str(path), read_file(path))
            name = self._included[key] = self._name(path.name, file)
            # glslang reads on after an #error, which in a cycle that branches would take for ever.
            text = self._resolve_includes(file.text, path.parent, depth)
            self.flattened[name] = f"#ifndef GCOPS_TOO_DEEP\n#line 1\n{text}#endif\n"
        return self._included[key]
