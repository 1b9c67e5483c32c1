"""How a source tree's shaders are compiled, from gcops.toml or [tool.gcops] in pyproject.toml."""

import itertools
import math
import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

from gcops.core.errors import ArgumentError
from gcops.spirv.glslang import TARGETS, define_flags

MAX_VARIANTS = 4096  # of one product
KEYS = (
    "constants",
    "defines",
    "exclude",
    "include_dirs",
    "limits",
    "preamble",
    "preamble_file",
    "target",
    "variants",
)
LIMIT_KEYS = "bindings", "invocations", "push_bytes", "shared_bytes"
NUMBERS = bool, int, float


@dataclass(frozen=True)
class Settings:
    """Each of `variants` is more defines, and each of `constants` lists the values to check."""

    defines: Mapping[str, object] = field(default_factory=dict)
    variants: tuple[Mapping[str, object], ...] = ()
    constants: Mapping[str | int, tuple[float, ...]] = field(default_factory=dict)
    include_dirs: tuple[Path, ...] = ()
    preamble: str | Path | None = None
    target: str | None = None
    limits: Mapping[str, int] = field(default_factory=dict)

    def __or__(self, later: "Settings") -> "Settings":
        """Defines, constants, folders and limits add up. The others are replaced."""
        return Settings(
            {**self.defines, **later.defines},
            later.variants or self.variants,
            {**self.constants, **later.constants},
            (*later.include_dirs, *self.include_dirs),
            self.preamble if later.preamble is None else later.preamble,
            later.target or self.target,
            {**self.limits, **later.limits},
        )

    def __bool__(self) -> bool:
        return any(getattr(self, x.name) for x in fields(self))


class Rule(NamedTuple):
    """One [[shaders]] table. Its globs have become the real paths of files and folders."""

    files: frozenset[str]
    excluded: frozenset[str]
    settings: Settings


class Config(NamedTuple):
    path: Path
    excluded: frozenset[str]
    settings: Settings
    rules: tuple[Rule, ...]

    def settings_of(self, shader: Path) -> Settings | None:
        """None if it is excluded."""
        places = {os.path.realpath(x) for x in _upwards(shader)}
        if places & self.excluded:
            return None
        settings = self.settings
        for rule in self.rules:
            if places & rule.files and not places & rule.excluded:
                settings |= rule.settings
        return settings


class Configs:
    """The `chosen` file for all shaders, or else the nearest in or above each one's folder."""

    def __init__(self, chosen: Path | None = None) -> None:
        self._chosen = chosen and read_config(chosen)
        if chosen and not self._chosen:
            raise ArgumentError(f"{chosen}: has no [tool.gcops] table")
        self._read: dict[Path, Config | None] = {}

    def of(self, shader: Path) -> Config | None:
        if self._chosen:
            return self._chosen
        for folder, name in itertools.product(_upwards(shader), ("gcops.toml", "pyproject.toml")):
            if (path := folder / name) not in self._read:
                self._read[path] = read_config(path) if path.is_file() else None
            if config := self._read[path]:
                return config
        return None


def read_config(path: Path) -> Config | None:
    """None for a pyproject.toml with no table for gcops."""
    is_shared = path.name == "pyproject.toml"
    try:
        data = path.read_bytes()
        if is_shared and b"gcops" not in data:
            return None  # so that another project's faults stop no check
        document = tomllib.loads(data.decode("utf-8-sig"))
        if is_shared or "tool" in document:
            table = _typed("tool", document.get("tool", {}), dict).get("gcops")
            if table is None and is_shared:
                return None
            document = document if table is None else _typed("tool.gcops", table, dict)
        return _config(path, document)
    except OSError as error:
        raise ArgumentError(f"{path}: can't be read: {error.strerror}") from None
    except ValueError as error:  # of the encoding, of TOML, or an ArgumentError
        raise ArgumentError(f"{path}: {error}") from None


def constant_key(word: str) -> str | int:
    """A specialization constant's name, or its ID."""
    return int(word) if word.isdecimal() else word


def product(choices: Mapping[Any, Iterable[Any]]) -> Iterator[dict[Any, Any]]:
    for values in itertools.product(*choices.values()):
        yield dict(zip(choices, values, strict=True))


def _upwards(path: Path) -> list[Path]:
    path = Path(os.path.normpath(path.absolute()))  # a link has the settings of where it stands
    return [path, *path.parents]


def _config(path: Path, table: dict[str, Any]) -> Config:
    folder = path.parent
    settings = _settings(folder, table, also="shaders")
    rules = []
    for number, entry in enumerate(_typed("shaders", table.get("shaders", []), list), 1):
        try:
            rules.append(_rule(folder, _typed("it", entry, dict)))
        except ArgumentError as error:
            raise ArgumentError(f"table {number} of [[shaders]]: {error}") from None
    return Config(path, _matches(folder, table, "exclude"), settings, tuple(rules))


def _rule(folder: Path, table: dict[str, Any]) -> Rule:
    settings = _settings(folder, table, also="files")
    if not table.get("files"):
        raise ArgumentError("needs `files`, a glob or a list of them")
    return Rule(_matches(folder, table, "files"), _matches(folder, table, "exclude"), settings)


def _matches(folder: Path, table: dict[str, Any], key: str) -> frozenset[str]:
    found: set[str] = set()
    for pattern in _strings(table, key):
        try:
            paths = [*folder.glob(pattern)] if Path(pattern).parts else [folder]
        except (NotImplementedError, ValueError) as error:
            raise ArgumentError(f"{key}: {pattern!r} is no glob: {error}") from None
        if not paths and key == "files":  # what is excluded, such as a build, need not exist
            raise ArgumentError(f"files: {pattern!r} matches nothing in {folder}")
        found.update(map(os.path.realpath, paths))
    return frozenset(found)


def _settings(folder: Path, table: dict[str, Any], also: str) -> Settings:
    known = sorted([*KEYS, also])
    for key in table.keys() - known:
        raise ArgumentError(f"unknown key {key!r}; the keys are {', '.join(known)}")
    if (target := table.get("target")) not in (None, *TARGETS):
        raise ArgumentError(f"target is one of {', '.join(TARGETS)}; got {target!r}")
    include_dirs = tuple(folder / x for x in _strings(table, "include_dirs"))
    for missing in itertools.filterfalse(os.path.isdir, include_dirs):
        raise ArgumentError(f"include_dirs: {missing}: no such folder")
    constants = _choices("constants", table.get("constants", {}), NUMBERS)
    return Settings(
        defines=_defines("defines", table.get("defines", {})),
        variants=_variants(table.get("variants", {})),
        constants={constant_key(key): values for key, values in constants.items()},
        include_dirs=include_dirs,
        preamble=_preamble(folder, table),
        target=target,
        limits=_limits(table.get("limits", {})),
    )


def _limits(table: Any) -> dict[str, int]:
    for name, value in _typed("limits", table, dict).items():
        if name not in LIMIT_KEYS or type(value) is not int or value < 0:
            raise ArgumentError(
                f"limits takes counts for {', '.join(LIMIT_KEYS)}; got {name} = {value!r}"
            )
    return dict(table)


def _defines(what: str, table: Any) -> dict[str, object]:
    for name, value in _typed(what, table, dict).items():
        _typed(f"{what}.{name}", value, str, *NUMBERS)
    define_flags(table)
    return dict(table)


def _variants(value: Any) -> tuple[Mapping[str, object], ...]:
    """From a product, or a list of them. A product of single values is one set of defines."""
    if value == {}:
        return ()
    if value == []:
        raise ArgumentError("variants is empty, which would check nothing")
    products = (_choices("variants", table, (str, *NUMBERS)) for table in _listed(value))
    return tuple(_defines("variants", x) for choices in products for x in product(choices))


def _choices(what: str, table: Any, types: tuple[type, ...]) -> dict[str, tuple[Any, ...]]:
    choices = {}
    for name, values in _typed(what, table, dict).items():
        if values == []:
            raise ArgumentError(f"{what}.{name} is empty, which would check nothing")
        choices[name] = tuple(_typed(f"{what}.{name}", x, *types) for x in _listed(values))
    if (count := math.prod(map(len, choices.values()))) > MAX_VARIANTS:
        raise ArgumentError(f"{what} has {count:,} combinations, and the limit is {MAX_VARIANTS:,}")
    return choices


def _preamble(folder: Path, table: dict[str, Any]) -> str | Path | None:
    if "preamble_file" not in table:
        return _typed("preamble", table["preamble"], str) if "preamble" in table else None
    if "preamble" in table:
        raise ArgumentError("preamble and preamble_file exclude each other")
    path: Path = folder / _typed("preamble_file", table["preamble_file"], str)
    if not path.is_file():
        raise ArgumentError(f"preamble_file: {path}: no such file")
    return path


def _strings(table: dict[str, Any], key: str) -> list[str]:
    return [_typed(key, x, str) for x in _listed(table.get(key, []))]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _typed(what: str, value: Any, *types: type) -> Any:
    if not isinstance(value, types):
        words = {dict: "a table", list: "a list", str: "a string", float: "a number"}
        wanted = " or ".join(words[x] for x in types if x in words)
        raise ArgumentError(f"{what} takes {wanted}, got {value!r}")
    return value
