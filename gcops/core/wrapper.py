"""Operators that stand in for another."""

from typing import Any

from gcops.core.operator import Operator


class Wrapper(Operator):
    """It goes by the name and the attributes of `base`, but no graph pass takes it for that."""

    base: Operator

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.base.name

    def attributes(self) -> dict[str, Any]:
        return self.base.attributes()

    def input_name(self, index: int) -> str:
        return self.base.input_name(index)
