"""`x.__array_namespace__()`, by which other libraries find this package."""

from types import ModuleType

from gcops.core.array import Array
from gcops.core.errors import ArgumentError

# Each version of the standard only adds to those before it.
VERSIONS = "2021.12", "2022.12", "2023.12", "2024.12", "2025.12"


def install_namespace(namespace: ModuleType) -> None:
    def array_namespace(self: Array, /, *, api_version: str | None = None) -> ModuleType:
        if api_version not in (None, *VERSIONS):
            raise ArgumentError(
                f"__array_namespace__: api_version is one of {VERSIONS}, got {api_version!r}"
            )
        return namespace

    Array.__array_namespace__ = array_namespace
