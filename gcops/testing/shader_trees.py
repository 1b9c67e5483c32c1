"""The variants of a source tree's shaders, which `gcops check` and the pytest plugin check."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from gcops.core.errors import ArgumentError
from gcops.runtime.discovery import DeviceInfo
from gcops.spirv import glslang
from gcops.spirv.module import Module, reading
from gcops.spirv.reflect import reflect
from gcops.testing.checks import LIMITS, Limits, ShaderReport, check_shader
from gcops.testing.shader_config import Configs, Settings, constant_key, product
from gcops.testing.shader_files import find_shaders


class Variant(NamedTuple):
    path: Path
    label: str  # what sets it apart from the file's other variants
    defines: Mapping[str, object]
    constants: Mapping[str | int, float]
    settings: Settings
    config: Path | None

    def check(self, limits: str | DeviceInfo) -> tuple[ShaderReport, set[str | int]]:
        """The report, and the constants that it lacks, which may be meant for other shaders."""
        folders = self.settings.include_dirs
        preamble, target = self.settings.preamble, self.settings.target
        lacking: set[str | int] = set()
        if self.constants:
            with suppress(glslang.RejectedError):  # the report will say why
                compiled = glslang.load(self.path, self.defines, folders, None, preamble, target)
                lacking = self.constants.keys() - _constants_of(compiled)
        try:
            report = check_shader(
                self.path,
                defines=self.defines,
                constants={k: v for k, v in self.constants.items() if k not in lacking},
                include_dirs=folders,
                preamble=preamble,
                target=target,
                limits=self._adjusted(limits),
            )
        except ArgumentError as error:
            if self.config is None:
                raise
            raise ArgumentError(f"{error}, with the settings of {self.config}") from None
        return report, lacking

    def _adjusted(self, limits: str | DeviceInfo) -> Limits:
        """A device's own limits stand."""
        if isinstance(limits, str) and limits in LIMITS:
            changes: Mapping[str, Any] = self.settings.limits
            return replace(LIMITS[limits], **changes)
        return limits


class Tree(NamedTuple):
    variants: list[Variant]
    other_stages: int
    excluded: int

    @property
    def passed_over(self) -> str:
        """A line for the user, or nothing."""
        counts = {"file(s) of other stages": self.other_stages, "excluded file(s)": self.excluded}
        said = " and ".join(f"{count} {what}" for what, count in counts.items() if count)
        return said and f"passed over {said}"


def read_tree(paths: Iterable[Path], flags: Settings, configs: Configs | None) -> Tree:
    """`flags` come after a config's settings."""
    files, other_stages = find_shaders(paths)
    variants: list[Variant] = []
    excluded = 0
    for file in files:
        config = configs.of(file) if configs else None
        settings = config.settings_of(file) if config else Settings()
        if settings is None:
            excluded += 1
        else:
            variants += _variants(file, settings, flags, config.path if config else None)
    return Tree(variants, other_stages, excluded)


def parse_defines(words: Iterable[str]) -> dict[str, str]:
    """From NAME=VALUE, or NAME for NAME=1."""
    parts = (word.partition("=") for word in words)
    return {name: value if equals else "1" for name, equals, value in parts}


def parse_constants(words: Iterable[str]) -> dict[str | int, tuple[float, ...]]:
    """From NAME=VALUE or ID=VALUE."""
    constants: dict[str | int, tuple[float, ...]] = {}
    for word in words:
        key, _, text = word.partition("=")
        try:
            constants[constant_key(key)] = (_number(text),)
        except ValueError:
            raise ArgumentError(f"a constant is NAME=NUMBER or ID=NUMBER, got {word!r}") from None
    return constants


def _number(text: str) -> float:
    if text in ("true", "false"):
        return text == "true"
    with suppress(ValueError):
        return int(text, 0)
    return float(text)


def _variants(
    file: Path, settings: Settings, flags: Settings, config: Path | None
) -> Iterator[Variant]:
    settings |= flags
    macro_sets = settings.variants
    if not macro_sets or file.suffix.lower() == ".spv":
        macro_sets = ({},)
    seen = set()
    for macros in macro_sets:
        defines = {**settings.defines, **macros, **flags.defines}
        for constants in product(settings.constants):
            varied = [f"{name}={defines[name]}" for name in macros if len(macro_sets) > 1]
            varied += (f"{k}={v}" for k, v in constants.items() if len(settings.constants[k]) > 1)
            if (label := " ".join(varied)) not in seen:
                seen.add(label)
                yield Variant(file, label, defines, constants, settings, config)


def _constants_of(compiled: glslang.Compiled) -> set[str | int]:
    with reading(compiled.file):
        declared = reflect(Module(compiled.spirv)).constants
    return {*declared, *(x.id for x in declared.values())}
