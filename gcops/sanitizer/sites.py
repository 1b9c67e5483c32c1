"""The kinds of finding, and what the host remembers of each instruction that is checked."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from gcops.core.errors import ArgumentError


class Kind(Enum):
    """A fault tends to cause those listed after it, so it is reported before them."""

    ENDLESS_LOOP = "endless loop"
    OUT_OF_BOUNDS = "out of bounds"
    UNDEFINED_ARITHMETIC = "undefined arithmetic"
    DIVERGENT_BARRIER = "divergent barrier"
    RACE = "race"
    UNINITIALIZED = "uninitialized"


def as_kinds(name: str, words: Iterable[str]) -> frozenset[Kind]:
    """From a user's word, or a collection of them."""
    try:
        return frozenset(map(Kind, [words] if isinstance(words, str) else words))
    except (TypeError, ValueError):
        known = ", ".join(repr(kind.value) for kind in Kind)
        raise ArgumentError(f"{name}: ignore takes some of {known}; got {words!r}") from None


class Site(NamedTuple):
    """A checked instruction. `text` is a format string, for the four words of a finding."""

    kind: Kind
    place: str
    text: str
    is_shared: bool = False  # for a race: the memory is the workgroup's


class Access(NamedTuple):
    """An instruction that can be the other side of a race."""

    place: str
    verb: str


class Print(NamedTuple):
    """A debugPrintfEXT."""

    format: str
    arguments: tuple[tuple[str, int], ...]  # of each: its scalars' `struct` code, and their count


@dataclass
class Sites:
    """Shaders number all of these from 1. Site 1 is the library's TOO_LARGE_SITE."""

    checks: list[Site | Print | None] = field(default_factory=lambda: [None])
    shared_accesses: list[Access] = field(default_factory=list)
    buffer_accesses: list[Access] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)  # that an unwritten value can come from
    unchecked: list[str] = field(default_factory=list)  # what the sanitizer can't follow

    def add(self, site: Site | Print) -> int:
        self.checks.append(site)
        return len(self.checks)

    def note_unchecked(self, what: str) -> None:
        if what not in self.unchecked:
            self.unchecked.append(what)

    def origin(self, variable: str) -> int:
        if variable not in self.variables:
            self.variables.append(variable)
        return self.variables.index(variable) + 1
