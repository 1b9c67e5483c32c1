"""Reads a model as a session's options ask."""

import os
from pathlib import Path

import onnx
from google.protobuf.message import EncodeError  # type: ignore[import-untyped]

from gcops.core.errors import GcopsError, ModelError
from gcops.core.files import replacing
from gcops.onnx.files import Model, read_model
from gcops.onnxruntime import errors
from gcops.onnxruntime.options import SessionOptions


def read(source: str | bytes, options: SessionOptions) -> Model:
    if isinstance(source, str) and not os.path.exists(source):  # noqa: PTH110 (Path("") exists)
        raise errors.NoSuchFile(f"{source}: there is no such file")
    try:
        model = read_model(source, options._initializers, _data_folder(options))
    except GcopsError as error:
        kind = errors.InvalidProtobuf if isinstance(error, ModelError) else errors.run_error
        raise kind(error) from None
    if options._extents_by_name or options._extents_by_denotation:
        structure = onnx.ModelProto.FromString(model.structure)
        _fix_extents(structure.graph, options)
        model = model._replace(structure=structure.SerializeToString())
    return model


def _data_folder(options: SessionOptions) -> Path | None:
    folder = options._config.get("session.model_external_initializers_file_folder_path")
    return Path(folder) if folder else None


def _fix_extents(graph: onnx.GraphProto, options: SessionOptions) -> None:
    for value in (*graph.input, *graph.output):
        for dim in value.type.tensor_type.shape.dim:
            by_denotation = options._extents_by_denotation.get(dim.denotation.lower())
            extent = options._extents_by_name.get(dim.dim_param, by_denotation)
            if extent is not None and not dim.HasField("dim_value"):
                dim.dim_value = extent


def save(source: str | bytes, options: SessionOptions) -> None:
    """Writes `optimized_model_filepath`. gcops optimizes no ONNX graph, so that is the original."""
    path = Path(options.optimized_model_filepath)
    wanted = options._config.get("session.save_model_format", path.suffix.lstrip("."))
    if wanted.lower() == "ort" or options._initializers:
        raise errors.NotImplemented(
            f"gcops can't write {path}: it saves only ONNX, and only a model's own weights"
        )
    if isinstance(source, str):
        model, folder = onnx.load(source, load_external_data=False), Path(source).parent
    else:
        model, folder = onnx.load_from_string(source), Path()
    onnx.load_external_data_for_model(model, str(_data_folder(options) or folder))
    _fix_extents(model.graph, options)
    try:
        with replacing(path) as file:
            file.write(model.SerializeToString())
    except (EncodeError, OSError) as error:  # the first for a model past 2 GiB
        raise errors.Fail(f"can't write {path}: {error}") from None
