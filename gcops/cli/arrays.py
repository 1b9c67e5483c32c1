"""The user's .npy and .npz files."""

import re
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import numpy as np

from gcops.core.dtypes import (
    BFLOAT16,
    FLOAT8S,
    FLOAT32,
    INT4,
    INT8,
    UINT4,
    UINT8,
    DType,
    NumpyArray,
    as_dtype,
)
from gcops.core.errors import ArgumentError, DTypeError
from gcops.core.files import replacing

ZIP_MAGIC = b"PK"
OTHER_FILES = {
    b"version https://git-lfs": "it is a Git LFS pointer; `git lfs pull` fetches the data",
    b"\x80": "it is a pickle, which gcops never loads",
}
# A .npy file can't name the dtypes of ml_dtypes, so it holds their values in these.
STAND_INS = {INT4: INT8, UINT4: UINT8, **dict.fromkeys((BFLOAT16, *FLOAT8S), FLOAT32)}


def load_arrays(path: Path) -> dict[str, NumpyArray]:
    """The array in a .npy file under the file's stem, or those in a .npz file in their order."""
    try:
        with path.open("rb") as file:
            if not file.peek().startswith(ZIP_MAGIC):
                return {path.stem: _read(file)}
            with zipfile.ZipFile(file) as archive:
                names = archive.namelist()
                if not names or not all(name.endswith(".npy") for name in names):
                    raise ValueError("it is a zip archive, but not one of .npy files")
                return {name.removesuffix(".npy"): _read(archive.open(name)) for name in names}
    except zipfile.BadZipFile as error:
        raise ArgumentError(f"can't read {path}: it is truncated or damaged ({error})") from None
    except Exception as error:  # on damaged files, NumPy and zipfile raise a dozen types
        cause = getattr(error, "strerror", None) or error
        raise ArgumentError(f"can't read {path}: {cause}") from None


def _read(file: IO[bytes]) -> NumpyArray:
    start = file.read(max(map(len, OTHER_FILES)))
    if not start.startswith(np.lib.format.MAGIC_PREFIX):
        causes = (cause for magic, cause in OTHER_FILES.items() if start.startswith(magic))
        raise ValueError(next(causes, "it is not a .npy or .npz file" if start else "it is empty"))
    file.seek(0)
    try:
        with warnings.catch_warnings(action="ignore"):  # NumPy warns of files from Python 2
            array = np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        if "allow_pickle=False" in str(error):
            raise ValueError("it holds pickled objects, which gcops never loads") from None
        raise ValueError(f"it is truncated, damaged or too large ({error})") from None
    return array.astype(as_dtype(array.dtype), copy=False)


def restored(array: NumpyArray, dtype: DType | None) -> NumpyArray:
    """`array` as `dtype`, if it has that one's stand-in. Floats round, and integers must fit."""
    if dtype is None or dtype not in STAND_INS or array.dtype != STAND_INS[dtype]:
        return array
    narrow = array.astype(dtype)
    if array.dtype != FLOAT32 and (lost := array[narrow.astype(array.dtype) != array]).size:
        raise DTypeError(f"{dtype} can't hold the value {lost[0]}")
    return narrow


def check_destination(path: Path) -> None:
    """Refuses, before the work is done, what `save_arrays` could not write."""
    if path.suffix.lower() not in (".npy", ".npz"):
        raise ArgumentError(f"the output must end in .npy or .npz, got {path}")
    check_folder(path)


def check_folder(path: Path) -> None:
    if not path.parent.is_dir():
        raise ArgumentError(f"can't write {path}: there is no folder {path.parent}")


def save_arrays(path: Path, arrays: Mapping[str, NumpyArray]) -> None:
    """One array as .npy, or any number as .npz. The file appears whole or not at all."""
    arrays = {
        name: x.astype(STAND_INS.get(x.dtype, x.dtype), copy=False) for name, x in arrays.items()
    }
    if path.suffix.lower() == ".npy" and len(arrays) != 1:
        raise ArgumentError(f"there are {len(arrays)} outputs, so they need a .npz, got {path}")
    try:
        with replacing(path) as file:
            if path.suffix.lower() == ".npy":
                (array,) = arrays.values()
                np.lib.format.write_array(file, array, allow_pickle=False)
            else:
                _write_archive(file, arrays)
    except OSError as error:
        raise ArgumentError(f"can't write {path}: {error.strerror or error}") from None


def _write_archive(file: IO[bytes], arrays: Mapping[str, NumpyArray]) -> None:
    # np.savez would keep a name like "../x" as a path, and take "file" for its own argument.
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            member = re.sub(r"[^\w.-]|^\.|^$", "_", name[:200])
            while f"{member}.npy" in archive.NameToInfo:
                member += "_"
            with archive.open(f"{member}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)
