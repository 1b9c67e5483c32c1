"""The GEMM model that `gcops tune` measured, in the disk cache."""

import hashlib
import json
from dataclasses import asdict
from functools import cache
from importlib.metadata import version

from gcops.core.cache import CacheEntry
from gcops.core.gemm_model import GemmModel, ReductionCost, TileCost
from gcops.spirv.shader import INSTALLED


@cache
def _kernels() -> bytes:
    """A digest of all that a measurement depends on, besides the device."""
    digest = hashlib.sha256(repr((version("gcops"), TileCost._fields)).encode())
    for path in sorted((INSTALLED / "spirv" / "linalg").iterdir()):
        digest.update(path.read_bytes())
    return digest.digest()


class StoredModel:
    """The entry of one device, which `key` names."""

    def __init__(self, *key: object) -> None:
        self._entry = CacheEntry("gemm", *key)
        self.path = self._entry.path

    def read(self) -> GemmModel | None:
        """None if there is none, or it is damaged, or was measured on other kernels."""
        data = self._entry.read()
        if data is None or not data.startswith(_kernels()):
            return None
        fields = json.loads(data.removeprefix(_kernels()))
        return GemmModel(
            tiles=tuple((name, TileCost(*cost)) for name, cost in fields["tiles"]),
            wrong=tuple(fields["wrong"]),
            reduction=ReductionCost(*fields["reduction"]),
            compute_units=fields["compute_units"],
        )

    def write(self, model: GemmModel) -> None:
        self._entry.write(_kernels() + json.dumps(asdict(model)).encode())
        if self.read() != model:
            raise OSError(f"can't write {self.path}: set GCOPS_CACHE_DIR to a writable folder")

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
