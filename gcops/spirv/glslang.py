"""Users' shaders, compiled by glslang and checked by spirv-val, with both results cached."""

import hashlib
import itertools
import json
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

from gcops.core.cache import CacheEntry
from gcops.core.errors import ArgumentError, ShaderError
from gcops.spirv.module import MAGIC, check_complete, reading, vulkan_version
from gcops.spirv.sources import Diagnostic, SourceFile, Sources, read_file, source_file

PathLike: TypeAlias = str | os.PathLike[str]
ShaderSource: TypeAlias = PathLike | bytes

SUFFIXES = (".comp", ".comp.glsl", ".spv")
TARGETS = ("vulkan1.1", "vulkan1.2", "vulkan1.3")
TOOL_SECONDS = 120
EXECUTABLE_SUFFIX = sysconfig.get_config_var("EXE")
DEFINE = re.compile(r"-D[A-Za-z_]\w*(\([\w, ]*\))?=[^\r\n\0\ud800-\udfff]*", re.ASCII)


class Tool(NamedTuple):
    programs: tuple[str, ...]
    debian: str
    conda: str

    def path(self) -> str:
        """GCOPS_SHADER_TOOLS names a folder that is searched before PATH."""
        for variable in ("GCOPS_SHADER_TOOLS", "PATH"):
            folders = filter(None, os.environ.get(variable, "").split(os.pathsep))
            for program, folder in itertools.product(self.programs, folders):
                # Given a bare name, `which` on Windows looks first in the current folder.
                path = str(Path(folder, program + EXECUTABLE_SUFFIX).absolute())
                if shutil.which(path):
                    return path
        raise ShaderError(
            f"{self.programs[0]} is not installed: `apt-get install {self.debian}`, "
            f"`{self.conda}` from conda-forge, or the Vulkan SDK"
        )


GLSLANG = Tool(("glslang", "glslangValidator"), "glslang-tools", "glslang")
SPIRV_VAL = Tool(("spirv-val",), "spirv-tools", "spirv-tools")


class RejectedError(ShaderError):
    """The file is a shader, but glslang or spirv-val finds fault with it."""

    def __init__(self, file: str, *diagnostics: Diagnostic) -> None:
        super().__init__(file, *diagnostics)
        self.file, self.diagnostics = file, diagnostics

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class Compiled(NamedTuple):
    file: str
    spirv: bytes
    sources: Sources | None = None
    warnings: tuple[Diagnostic, ...] = ()


def has_shader_suffix(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def load(
    source: ShaderSource,
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[PathLike] = (),
    name: str | None = None,
    preamble: PathLike | None = None,
    target: str | None = None,
) -> Compiled:
    """From GLSL text, SPIR-V bytes, or a file of either. `name` stands for a missing file name.

    `preamble` is GLSL text or the Path of a file of it, and `target` is one of TARGETS.
    """
    if target is not None and target not in TARGETS:
        raise ArgumentError(f"a target is one of {', '.join(TARGETS)}; got {target!r}")
    if isinstance(source, str) and "\n" not in source and has_shader_suffix(source):
        source = Path(source)
    if isinstance(source, os.PathLike):
        path = Path(source)
        file, folder, data = str(path), path.parent, read_file(path)
    elif isinstance(source, str | bytes):
        data = source.encode(errors="replace") if isinstance(source, str) else source
        file, folder = name or f"shader_{hashlib.sha256(data).hexdigest()[:6]}", None
    else:
        raise ArgumentError(f"a shader is GLSL text, SPIR-V bytes or a Path, got {source!r}")

    if file.lower().endswith(".spv") or data.startswith(MAGIC.to_bytes(4, "little")):
        with reading(file):
            check_complete(data)
        return Compiled(file, data)
    sources = Sources(source_file(file, data), folder, _folders(include_dirs), _preamble(preamble))
    return _compile(sources, define_flags(defines or {}), target or _least_target(sources))


def _preamble(preamble: PathLike | None) -> SourceFile | None:
    if isinstance(preamble, os.PathLike):
        return source_file(str(Path(preamble)), read_file(Path(preamble)))
    if not isinstance(preamble, str | None):
        raise ArgumentError(f"a preamble is GLSL text or a Path, got {preamble!r}")
    return source_file("preamble", preamble.encode(errors="replace")) if preamble else None


def _folders(include_dirs: Iterable[PathLike]) -> list[Path]:
    listed = [include_dirs] if isinstance(include_dirs, str | os.PathLike) else include_dirs
    try:
        return [Path(x) for x in listed]
    except TypeError:
        raise ArgumentError(f"include_dirs must be paths, got {include_dirs!r}") from None


def define_flags(defines: Mapping[str, object]) -> list[str]:
    if not isinstance(defines, Mapping):
        raise ArgumentError(f"defines must map names to values, got {defines!r}")
    flags = []
    for name, value in defines.items():
        flags.append(f"-D{name}={int(value) if isinstance(value, bool) else value}")
        if not DEFINE.fullmatch(flags[-1]):
            raise ArgumentError(f"a define is a name and one line of text, got {name!r}: {value!r}")
    return sorted(flags)


def _least_target(sources: Sources) -> str:
    """Every device that gcops opens has Vulkan 1.1; those with cooperative matrices have 1.3."""
    return "vulkan1.3" if any(sources.find(r"GL_\w+_cooperative_matrix")) else "vulkan1.1"


def _compile(sources: Sources, flags: list[str], target: str) -> Compiled:
    glslang = GLSLANG.path()
    arguments = ["-g", "--target-env", target, *flags, "-o", "shader.out.spv", sources.entry]
    entry = CacheEntry("spirv", sources.flattened, arguments, _version(glslang))
    if cached := entry.read():
        log, digits = json.loads(cached)
        code = bytes.fromhex(digits)
    else:
        with tempfile.TemporaryDirectory() as folder:
            for name, text in sources.flattened.items():
                Path(folder, name).write_bytes(text.encode())
            passed, log = _run([glslang, *arguments], folder=folder)
            if not passed:
                failure = sources.main.diagnostic(None, "error", f"glslang failed: {log.strip()}")
                found = _diagnostics(log, sources)
                explained = any(x.severity == "error" for x in found)
                raise RejectedError(sources.main.name, *(found if explained else [failure]))
            code = Path(folder, "shader.out.spv").read_bytes()
        entry.write(json.dumps([log, code.hex()]).encode())
    return Compiled(sources.main.name, code, sources, _diagnostics(log, sources))


def _diagnostics(log: str, sources: Sources) -> tuple[Diagnostic, ...]:
    pattern = r"^(ERROR|WARNING): (?:(?:\S*[/\\])?([\w.]+):(\d+): )?(.*(?:\n {4}.+)*)"
    found = []
    for severity, name, line, message in re.findall(pattern, log, re.MULTILINE):
        if re.search(r"compilation terminated|compilation errors|missing #endif$", message):
            break  # the rest follows from what was already said
        message = re.sub(r"^'(#error)?' : ", "", " ".join(message.split()))
        file = sources.originals.get(name, sources.main)
        found.append(file.diagnostic(int(line or 0), severity.lower(), message))
    return tuple(dict.fromkeys(found))


def validate(compiled: Compiled) -> frozenset[str]:
    """Runs spirv-val. Returns the required features that no SPIR-V capability declares."""
    program = SPIRV_VAL.path()
    command = [program, "--target-env", vulkan_version(compiled.spirv)]
    digest = hashlib.sha256(compiled.spirv).digest()
    entry = CacheEntry("valid", digest, _version(program))
    if (cached := entry.read()) is not None:
        return frozenset(cached.decode().split())
    for feature, flags in (("", []), ("scalar_layout", ["--scalar-block-layout"])):
        passed, log = _run([*command, *flags, "-"], compiled.spirv)
        if passed:
            entry.write(feature.encode())
            return frozenset(feature.split())
    reason = re.sub(r"^error: (line \d+: )?", "", " ".join(log.split()))
    fault = Diagnostic(compiled.file, None, "error", f"invalid SPIR-V: {reason}")
    raise RejectedError(compiled.file, fault)


@cache
def _version(program: str) -> str:
    return _run([program, "--version"])[1]


def _run(command: list[str], data: bytes = b"", folder: str | None = None) -> tuple[bool, str]:
    try:
        done = subprocess.run(
            command, input=data, cwd=folder, capture_output=True, timeout=TOOL_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise ShaderError(f"{command[0]} did not finish in {TOOL_SECONDS} seconds") from None
    except OSError as error:
        raise ShaderError(f"{command[0]} can't be run: {error.strerror}") from None
    log = (done.stdout + done.stderr).decode(errors="replace")
    return done.returncode == 0, log.replace("\r\n", "\n")
