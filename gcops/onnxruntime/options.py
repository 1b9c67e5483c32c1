"""The options of a session and of a run. Those that only tune onnxruntime have no effect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from gcops.core.dtypes import NumpyArray
from gcops.onnxruntime import errors
from gcops.onnxruntime.enums import ExecutionMode, ExecutionOrder, GraphOptimizationLevel
from gcops.onnxruntime.providers import OrtEpDevice
from gcops.onnxruntime.values import OrtValue


@dataclass(slots=True, kw_only=True, eq=False, repr=False)
class SessionOptions:
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""

    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    intra_op_num_threads: int = 0
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    _config: dict[str, str] = field(default_factory=dict)
    _extents_by_name: dict[str, int] = field(default_factory=dict)
    _extents_by_denotation: dict[str, int] = field(default_factory=dict)
    _initializers: dict[str, NumpyArray] = field(default_factory=dict)
    _providers: dict[str, Mapping[str, str]] = field(default_factory=dict)

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        self._config[key] = value

    def get_session_config_entry(self, key: str, /) -> str:
        return _entry(self._config, key)

    def add_free_dimension_override_by_name(self, name: str, extent: int, /) -> None:
        self._extents_by_name[name] = extent

    def add_free_dimension_override_by_denotation(self, denotation: str, extent: int, /) -> None:
        self._extents_by_denotation[denotation.lower()] = extent

    def add_initializer(self, name: str, value: OrtValue, /) -> None:
        """Takes the place of the model's weight of that name."""
        self._initializers[name] = value.numpy()

    def add_external_initializers(
        self, names: Sequence[str], values: Sequence[OrtValue], /
    ) -> None:
        if len(names) != len(values):
            raise errors.InvalidArgument(f"needs {len(names)} value(s), got {len(values)}")
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)

    def add_external_initializers_from_files_in_memory(self, *files: object) -> NoReturn:
        raise errors.NotImplemented(
            "gcops reads external data only from files: open the model by its path, "
            "or use add_external_initializers"
        )

    def register_custom_ops_library(self, path: str, /) -> NoReturn:
        raise errors.NotImplemented(f"gcops can't run the custom operators in {path}")

    def add_provider(self, name: str, options: Mapping[str, str], /) -> None:
        self._providers[name] = options

    def add_provider_for_devices(
        self, devices: Sequence[OrtEpDevice], options: Mapping[str, str], /
    ) -> None:
        for device in devices:
            self.add_provider(device.ep_name, options)

    def has_providers(self) -> bool:
        return bool(self._providers)

    def set_provider_selection_policy(self, policy: object, /) -> None:
        """There is only one provider to select."""

    def set_provider_selection_policy_delegate(self, delegate: object, /) -> None:
        """There is only one provider to select."""

    def set_load_cancellation_flag(self, cancel: bool, /) -> None:
        """A load runs to its end, as onnxruntime allows."""


@dataclass(slots=True, kw_only=True, eq=False, repr=False)
class RunOptions:
    terminate: bool = False  # a run that has begun goes on to its end

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False

    _config: dict[str, str] = field(default_factory=dict)

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        self._config[key] = value

    def get_run_config_entry(self, key: str, /) -> str:
        return _entry(self._config, key)

    def add_active_adapter(self, adapter: object, /) -> NoReturn:
        raise errors.NotImplemented("gcops lacks LoRA adapters: feed their weights as inputs")


def _entry(config: Mapping[str, str], key: str) -> str:
    if key not in config:
        raise errors.Fail(f"the options have no entry {key!r}")
    return config[key]
