"""NumPy's methods and properties, declared for type checkers. gcops/ops/methods defines them."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

ArrayT = TypeVar("ArrayT")


class NumpyInterface(Generic[ArrayT]):
    __slots__ = ()

    T: ArrayT
    mT: ArrayT  # noqa: N815
    real: ArrayT
    imag: ArrayT
    flat: Any
    all: Callable[..., ArrayT]
    any: Callable[..., ArrayT]
    argmax: Callable[..., ArrayT]
    argmin: Callable[..., ArrayT]
    argpartition: Callable[..., ArrayT]
    argsort: Callable[..., ArrayT]
    astype: Callable[..., ArrayT]
    clip: Callable[..., ArrayT]
    compress: Callable[..., ArrayT]
    conj: Callable[..., ArrayT]
    copy: Callable[..., ArrayT]
    cumprod: Callable[..., ArrayT]
    cumsum: Callable[..., ArrayT]
    diagonal: Callable[..., ArrayT]
    dot: Callable[..., ArrayT]
    flatten: Callable[..., ArrayT]
    max: Callable[..., ArrayT]
    mean: Callable[..., ArrayT]
    min: Callable[..., ArrayT]
    prod: Callable[..., ArrayT]
    ravel: Callable[..., ArrayT]
    repeat: Callable[..., ArrayT]
    reshape: Callable[..., ArrayT]
    round: Callable[..., ArrayT]
    searchsorted: Callable[..., ArrayT]
    squeeze: Callable[..., ArrayT]
    std: Callable[..., ArrayT]
    sum: Callable[..., ArrayT]
    swapaxes: Callable[..., ArrayT]
    take: Callable[..., ArrayT]
    to_device: Callable[..., ArrayT]
    trace: Callable[..., ArrayT]
    transpose: Callable[..., ArrayT]
    var: Callable[..., ArrayT]
    view: Callable[..., ArrayT]
    fill: Callable[..., None]
    partition: Callable[..., None]
    put: Callable[..., None]
    sort: Callable[..., None]
    nonzero: Callable[..., tuple[ArrayT, ...]]
