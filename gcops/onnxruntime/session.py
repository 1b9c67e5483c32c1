"""InferenceSession, with onnxruntime's arguments and errors."""

import copy
import os
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeAlias

import gcops.onnx
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import GcopsError
from gcops.onnx.metadata import ModelMetadata, NodeArg
from gcops.onnx.session import runner_of
from gcops.onnxruntime import errors, opening
from gcops.onnxruntime.binding import IOBinding
from gcops.onnxruntime.options import RunOptions, SessionOptions
from gcops.onnxruntime.profile import Profile
from gcops.onnxruntime.providers import (
    CUDA,
    ProviderOptions,
    Providers,
    chosen_providers,
    numbered_device,
)
from gcops.onnxruntime.values import OrtValue

Names: TypeAlias = Collection[str] | None


class InferenceSession:
    """A model on a Vulkan device, whichever providers are named. Threads may share it.

    Packages subclass it, so its private names are onnxruntime's, or can't be theirs.
    """

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        **kwargs: object,
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"needs a path or bytes, got {type(path_or_bytes).__name__}")
        if not isinstance(sess_options, SessionOptions | None):
            kind = type(sess_options)
            raise TypeError(f"needs gcops's SessionOptions, got {kind.__module__}.{kind.__name__}")
        source, start = os.fspath(path_or_bytes), time.perf_counter()
        options = copy.copy(sess_options) or SessionOptions()
        self.__profile = Profile(options.profile_file_prefix) if options.enable_profiling else None

        # Packages read these private names of onnxruntime's.
        self._model_path = source if isinstance(source, str) else None
        self._model_bytes = source if isinstance(source, bytes) else None
        self._sess_options = options
        try:
            self._provider_options = chosen_providers(
                providers or [*options._providers.items()], provider_options if providers else None
            )
        except errors.InvalidArgument as error:
            if str(kwargs.get("enable_fallback", 1)) in ("0", "False"):
                raise
            warnings.warn(f"the providers are ignored: {error}", stacklevel=2)
            self._provider_options = chosen_providers(None, None)
        self._providers = list(self._provider_options)

        try:
            device = numbered_device(self._provider_options.get(CUDA, {}).get("device_id", 0))
            self._gcops_session = gcops.onnx.InferenceSession(opening.read(source, options), device)
        except errors.OrtError:
            raise
        except GcopsError as error:
            raise errors.load_error(error) from None
        self._inputs_meta = _described(self._gcops_session.get_inputs())
        self._outputs_meta = _described(self._gcops_session.get_outputs())
        self._model_meta = self._gcops_session.get_modelmeta()
        if options.optimized_model_filepath:
            opening.save(source, options)
        if self.__profile:
            self.__profile.add("session_initialization", start)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_model_bytes": None}  # a pickle needs the weights only once

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        return _described(self._gcops_session.get_overridable_initializers())

    def get_modelmeta(self) -> ModelMetadata:
        return self._model_meta

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return self._providers

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def set_providers(
        self, providers: Providers | None = None, provider_options: ProviderOptions | None = None
    ) -> None:
        """The session stays on its device."""
        self._provider_options = chosen_providers(providers, provider_options)
        self._providers = list(self._provider_options)

    def enable_fallback(self) -> None:
        """Nothing falls back to the CPU."""

    def disable_fallback(self) -> None:
        """Nothing falls back to the CPU."""

    def set_ep_dynamic_options(self, options: Mapping[str, str]) -> None:
        """They only tune other providers."""

    def release_captured_graph(self, graph_annotation_id: int = 0) -> None:
        """A replay holds on to no feed or output, so there is nothing to release."""

    def get_tuning_results(self) -> list[dict[str, Any]]:
        return []

    def set_tuning_results(self, results: object, *, error_on_invalid: bool = False) -> None:
        """They only tune other providers."""

    def run(
        self,
        output_names: Names,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[NumpyArray]:
        return self.__run(run_options, output_names, input_feed, None, True)

    def run_with_ort_values(
        self,
        output_names: Names,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(x) for x in self.run(output_names, input_dict_ort_values, run_options)]

    def run_async(
        self,
        output_names: Names,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[NumpyArray], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread runs, then calls back with the outputs, `user_data` and any error."""
        if missing := [x.name for x in self._inputs_meta if x.name not in input_feed]:
            raise errors.InvalidArgument(f"the model got no feed for {missing}")
        run = partial(self.run, output_names, dict(input_feed), run_options)
        _workers().submit(_call_back, run, callback, user_data)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if iobinding._session is not self:
            raise errors.InvalidArgument("this IOBinding belongs to another session")
        iobinding._run_with(partial(self.__run, run_options))

    def create_ortvalue_from_shape_and_type(
        self,
        shape: Sequence[int],
        element_type: Any,
        device_type: str,
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        return OrtValue.ortvalue_from_shape_and_type(shape, element_type, device_type, device_id)

    def end_profiling(self) -> str:
        """Writes the profile and gives its path, which is empty if there is no profile."""
        profile, self.__profile = self.__profile, None
        return profile.save() if profile else ""

    def get_profiling_start_time_ns(self) -> int:
        return self.__profile.start_time_ns if self.__profile else 0

    def __run(
        self,
        options: RunOptions | None,
        output_names: Names,
        input_feed: Mapping[str, Any],
        into: Mapping[str, Any] | None,
        to_host: bool,
    ) -> list[Any]:
        if options is not None and options.terminate:
            raise errors.Fail("the run's terminate flag is set")
        if isinstance(output_names, str):
            raise TypeError(f"needs a list of output names, got {output_names!r}")
        runner, start = runner_of(self._gcops_session), time.perf_counter()
        names = None if output_names is None else list(output_names)
        feeds = {name: x._data if type(x) is OrtValue else x for name, x in input_feed.items()}
        try:
            results = runner.run(names, feeds, into, to_host=to_host)
        except GcopsError as error:
            raise self.__run_error(error, feeds) from error.__cause__
        if profile := self.__profile:
            self._gcops_session.device.scheduler.sync()
            profile.add("model_run", start)
        return results

    def __run_error(self, error: GcopsError, feeds: Mapping[str, Any]) -> errors.OrtError:
        """A wrong shape or dtype is an invalid argument in a feed, and a failure in a node."""
        try:
            runner_of(self._gcops_session).checked_feeds(feeds)
        except GcopsError as fault:
            return errors.InvalidArgument(fault)
        return errors.run_error(error)


def _described(values: Sequence[NodeArg]) -> list[NodeArg]:
    """onnxruntime gives an unknown shape as []. The caller gets lists that it may change."""
    return [replace(x, shape=list(x.shape or ())) for x in values]


@cache
def _workers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="gcops-run-async")


def _call_back(
    run: Callable[[], list[NumpyArray]],
    callback: Callable[[list[NumpyArray], Any, str], object],
    user_data: Any,
) -> None:
    try:
        results, message = run(), ""
    except Exception as error:
        results, message = [], str(error) or type(error).__name__
    try:
        callback(results, user_data, message)
    except Exception:
        traceback.print_exc()  # nobody reads the future that would hold it


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_workers.cache_clear)
