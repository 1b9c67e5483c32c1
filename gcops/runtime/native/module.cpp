// The Python bindings of the native runtime. Only gcops.runtime uses it.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unordered_map.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "call_cache.hpp"
#include "command_template.hpp"
#include "gil.hpp"
#include "host_copy.hpp"
#include "scheduler.hpp"
#include "statistics.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace gcops {
namespace {

// Handles that Python holds by value, so that dropping one never calls back into Python.
struct PipelineHandle {
    std::shared_ptr<Pipeline> pipeline;
};

struct Queue {
    // Runs a call on the scheduler, and remembers a lost device for all later calls.
    template <typename Call>
    auto guarded(Call call) const {
        scheduler->check_usable();
        try {
            return call(*scheduler);
        } catch (const vk::DeviceLostError& error) {
            scheduler->mark_lost(error);
        }
    }

    std::shared_ptr<Scheduler> scheduler;
};

template <typename Result, typename... Parameters>
auto guarded(Result (Scheduler::*method)(Parameters...)) {
    return [method](Queue& queue, Parameters... parameters) {
        return queue.guarded([&](Scheduler& self) {
            return (self.*method)(std::forward<Parameters>(parameters)...);
        });
    };
}

std::string to_string(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

void wait_without_gil(const std::function<bool()>& done) {
    for (bool finished = false; !finished;) {
        {
            const GilRelease released;
            finished = done();
        }
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
    }
}

void translate_error(const std::exception_ptr& thrown, void*) {
    const auto raise = [](const char* type, const char* message) {
        PyErr_SetString(nb::module_::import_("gcops.core.errors").attr(type).ptr(), message);
    };
    try {
        std::rethrow_exception(thrown);
    } catch (const Error& error) {
        raise(error.type, error.what());
    } catch (const vk::OutOfDeviceMemoryError& error) {
        raise("OutOfMemoryError", error.what());
    } catch (const vk::OutOfHostMemoryError& error) {
        raise("OutOfMemoryError", error.what());
    } catch (const std::bad_alloc&) {
        raise("OutOfMemoryError", "the host is out of memory");
    } catch (const vk::SystemError& error) {
        raise("DeviceError", error.what());
    }
}

void bind_discovery(nb::module_& module) {
    nb::class_<AdapterInfo>(module, "AdapterInfo")
        .def_ro("name", &AdapterInfo::name)
        .def_ro("kind", &AdapterInfo::kind)
        .def_ro("driver", &AdapterInfo::driver)
        .def_ro("vendor", &AdapterInfo::vendor)
        .def_ro("driver_version", &AdapterInfo::driver_version)
        .def_ro("api_version", &AdapterInfo::api_version)
        .def_ro("cache_uuid", &AdapterInfo::cache_uuid)
        .def_ro("limits", &AdapterInfo::limits)
        .def_ro("features", &AdapterInfo::features)
        .def_ro("matrix_shapes", &AdapterInfo::matrix_shapes)
        .def_ro("bfloat16_matrix_shapes", &AdapterInfo::bfloat16_matrix_shapes)
        .def_ro("nanoseconds_per_tick", &AdapterInfo::nanoseconds_per_tick);

    module.def("adapters", [] {
        // Kept for good: closing the last instance would unload the drivers, and NVIDIA's is slow
        // to load again.
        static const Instance& instance = *new Instance(false);
        std::vector<AdapterInfo> found;
        for (const auto handle : instance.adapters())
            found.push_back(Adapter(instance, handle).info);
        return found;
    });
    module.def("validation_layer_version", validation_layer_version);
}

// Vulkan's enumerants come from Python as their numbers.
void bind_resources(nb::module_& module) {
    nb::class_<Pipeline::Descriptor>(module, "Descriptor")
        .def(
            "__init__",
            [](Pipeline::Descriptor* self, uint32_t set, uint32_t binding, uint32_t element,
               int type) {
                new (self) Pipeline::Descriptor{set, binding, element, vk::DescriptorType{type}};
            },
            "set"_a, "binding"_a, "element"_a, "type"_a);
    nb::class_<DescriptorValue>(module, "DescriptorValue")
        .def(
            "__init__",
            [](DescriptorValue* self, int format, std::optional<std::tuple<int, int, int>> sampler,
               const nb::bytes& uniforms) {
                new (self) DescriptorValue{vk::Format{format}, {}, to_string(uniforms)};
                if (!sampler) return;
                const auto [filter, address_mode, border] = *sampler;
                self->sampler = {vk::Filter{filter}, vk::SamplerAddressMode{address_mode},
                                 vk::BorderColor{border}};
            },
            "format"_a, "sampler"_a.none(), "uniforms"_a);
    nb::class_<AddressField>(module, "AddressField")
        .def(nb::init<std::optional<uint32_t>, uint32_t>(), "block"_a.none(), "byte"_a);
    nb::class_<Resources>(module, "Resources")
        .def(nb::init<std::vector<DescriptorValue>, std::vector<AddressField>, bool>(),
             "descriptors"_a, "addresses"_a, "indirect"_a);
    nb::class_<ImageDescription>(module, "ImageDescription")
        .def(
            "__init__",
            [](ImageDescription* self, int view_type, int format, std::array<uint32_t, 3> extent,
               uint32_t layers, size_t bytes) {
                new (self) ImageDescription{vk::ImageViewType{view_type},
                                            vk::Format{format},
                                            {extent[0], extent[1], extent[2]},
                                            layers,
                                            bytes};
            },
            "view_type"_a, "format"_a, "extent"_a, "layers"_a, "nbytes"_a);
}

bool matches_its_pipeline(const Dispatch& dispatch) {
    const Pipeline& pipeline = *dispatch.pipeline;
    size_t operands = pipeline.descriptors.size();
    if (const auto& resources = dispatch.resources) {
        if (resources->descriptors.size() != operands) return false;
        operands += resources->addresses.size() + resources->indirect;
    }
    return dispatch.operands.size() == operands && dispatch.push.size() == pipeline.push_bytes;
}

void bind_commands(nb::module_& module) {
    nb::class_<Buffer>(module, "Buffer")
        .def_prop_ro("nbytes", [](const Buffer& self) { return self.lease->bytes; })
        .def_prop_ro("thread", [](const Buffer& self) { return self.lease->thread; })
        .def(
            "host_bytes",
            [](const Buffer& self) {
                const Lease& lease = *self.lease;
                if (!lease.slab->on_host) throw Error("ArgumentError", "not a host buffer");
                return nb::ndarray<nb::numpy, uint8_t, nb::ndim<1>>(
                    lease.slab->mapped + lease.offset, {lease.bytes}, nb::handle());
            },
            nb::rv_policy::reference_internal);
    nb::class_<PipelineHandle>(module, "Pipeline")
        .def("statistics",
             [](const PipelineHandle& self) { return statistics_of(*self.pipeline); });

    nb::enum_<Access>(module, "Access")
        .value("READ", Access::kRead)
        .value("WRITE", Access::kWrite)
        .value("WRITE_PART", Access::kWritePart)
        .value("UNTRACKED", Access::kUntracked);
    nb::class_<FaultWord>(module, "FaultWord").def(nb::init<>());
    nb::class_<Operand>(module, "Operand")
        .def(nb::init<decltype(Operand::source), size_t, size_t, Access>(), "source"_a, "offset"_a,
             "nbytes"_a, "access"_a);

    nb::class_<Work>(module, "Work")
        .def(nb::init<double, double, uint32_t, bool>(), "flops"_a = 0.0, "flop_cost"_a = 1.0,
             "group_threads"_a = 0, "divisible"_a = false);
    module.attr("REPORT_BYTES") = kReportBytes;
    nb::class_<ShadowNeeds>(module, "ShadowNeeds")
        .def(nb::init<uint32_t, uint32_t, uint32_t, uint32_t>(), "tag"_a, "workgroup_words"_a,
             "cell_bytes"_a, "cell_words"_a);
    nb::class_<Dispatch>(module, "Dispatch")
        .def(
            "__init__",
            [](Dispatch* self, std::string name, std::optional<PipelineHandle> handle,
               std::vector<Operand> operands, const nb::bytes& push, kp::Workgroup groups,
               Work work, std::optional<ShadowNeeds> shadow, std::optional<Resources> resources) {
                Dispatch dispatch{name,
                                  handle ? handle->pipeline : nullptr,
                                  std::move(operands),
                                  to_string(push),
                                  groups,
                                  work,
                                  shadow};
                if (resources) dispatch.resources = std::make_shared<Resources>(*resources);
                if (dispatch.pipeline && !matches_its_pipeline(dispatch)) {
                    throw Error("ArgumentError", name + ": arguments don't match the shader");
                }
                new (self) Dispatch(std::move(dispatch));
            },
            "name"_a, "pipeline"_a.none(), "operands"_a, "push"_a, "groups"_a, "work"_a,
            "shadow"_a = nb::none(), "resources"_a = nb::none());
    nb::class_<Transfer>(module, "Transfer")
        .def(
            "__init__",
            [](Transfer* self, Operand source, Operand target) {
                new (self) Transfer{{std::move(source), std::move(target)}};
            },
            "source"_a, "target"_a);
    nb::class_<ImageCopy>(module, "ImageCopy")
        .def(
            "__init__",
            [](ImageCopy* self, Operand source, Operand target) {
                new (self) ImageCopy{{{std::move(source), std::move(target)}}};
            },
            "source"_a, "target"_a);
    nb::class_<Fill>(module, "Fill");
    nb::class_<Barrier>(module, "Barrier").def(nb::init<bool>(), "redundant"_a = false);
    nb::class_<Flush>(module, "Flush").def(nb::init<>());

    nb::class_<Commands>(module, "Commands")
        .def(nb::init<std::vector<Command>>(), "commands"_a)
        .def("bound", bound, "arguments"_a);
    nb::enum_<Field>(module, "Field")
        .value("PUSH", Field::kPush)
        .value("OFFSET", Field::kOffset)
        .value("BYTES", Field::kBytes)
        .value("GROUPS", Field::kGroups)
        .value("FLOPS", Field::kFlops);
    nb::class_<Patch>(module, "Patch")
        .def(nb::init<uint32_t, Field, uint32_t, uint32_t>(), "command"_a, "field"_a, "index"_a,
             "value"_a);
    nb::class_<Loop>(module, "Loop")
        .def(nb::init<uint32_t, uint32_t, uint32_t>(), "first"_a, "end"_a, "count"_a);
    nb::class_<CommandTemplate>(module, "CommandTemplate")
        .def(nb::init<std::vector<Command>, std::vector<Patch>, std::vector<Loop>,
                      IterationPatches>(),
             "commands"_a, "patches"_a, "loops"_a, "iteration_patches"_a)
        .def("instantiate", &CommandTemplate::instantiate, "values"_a);
    nb::class_<Recording>(module, "Recording")
        .def(
            "__init__", [](Recording* self, Commands commands) { new (self) Recording{commands}; },
            "commands"_a);
}

PipelineHandle build_pipeline(Queue& queue, const nb::bytes& spirv, const std::string& entry_point,
                              const std::vector<Pipeline::Descriptor>& descriptors,
                              const std::map<uint32_t, nb::bytes>& constants, uint32_t push_bytes,
                              uint32_t subgroup_size, uint64_t shader_id, bool capture_statistics) {
    std::vector<uint32_t> words(spirv.size() / sizeof(uint32_t));
    std::memcpy(words.data(), spirv.c_str(), words.size() * sizeof(uint32_t));
    std::map<uint32_t, std::string> values;
    for (const auto& [id, bytes] : constants) values[id] = to_string(bytes);
    return queue.guarded([&](Scheduler& self) {
        const GilRelease released;
        return PipelineHandle{
            make_fork_safe<Pipeline>(self.context, words, entry_point, descriptors, values,
                                     push_bytes, subgroup_size, shader_id, capture_statistics)};
    });
}

void bind_limits(nb::module_& module) {
    nb::class_<Speed>(module, "Speed")
        .def(nb::init<double, double, double, double>(), "dispatches"_a, "flops"_a, "nbytes"_a,
             "transferred_bytes"_a);
    nb::class_<SubmitBudget>(module, "SubmitBudget")
        .def(nb::init<double, Speed>(), "seconds"_a, "speed"_a);
    nb::class_<MemoryLimits>(module, "MemoryLimits")
        .def(nb::init<size_t, size_t, size_t, size_t, size_t>(), "allocations"_a,
             "idle_device_bytes"_a, "idle_host_bytes"_a, "largest_idle_slab"_a, "retiring_bytes"_a);
}

void bind_queue(nb::module_& module) {
    module.attr("POISON") = kPoison;
    module.def("current_thread", current_thread);
    nb::class_<ValidationLog::Message>(module, "ValidationMessage")
        .def_ro("id", &ValidationLog::Message::id)
        .def_prop_ro("text",  // the layer quotes shader source, which may be in any encoding
                     [](const ValidationLog::Message& self) {
                         return nb::bytes(self.text.data(), self.text.size());
                     })
        .def_ro("label", &ValidationLog::Message::label)
        .def_ro("thread", &ValidationLog::Message::thread);
    nb::class_<Usage>(module, "Usage")
        .def_ro("buffers", &Usage::buffers)
        .def_ro("used_bytes", &Usage::used_bytes)
        .def_ro("peak_bytes", &Usage::peak_bytes)
        .def_ro("reserved_bytes", &Usage::reserved_bytes);

    nb::class_<Queue>(module, "Queue")
        .def(
            "__init__",
            [](Queue* self, size_t index, bool validate, const nb::bytes& cached_pipelines,
               SubmitBudget budget, MemoryLimits memory_limits) {
                auto context =
                    make_fork_safe<Context>(index, validate, to_string(cached_pipelines));
                new (self) Queue{make_fork_safe<Scheduler>(std::move(context), budget,
                                                           memory_limits, wait_without_gil)};
            },
            "index"_a, "validate"_a, "cached_pipelines"_a, "budget"_a, "memory_limits"_a)
        .def("pipeline", build_pipeline, "spirv"_a, "entry_point"_a, "descriptors"_a, "constants"_a,
             "push_bytes"_a, "subgroup_size"_a, "shader_id"_a, "capture_statistics"_a = false)
        .def("allocate", guarded(&Scheduler::allocate), "nbytes"_a, "on_host"_a = false)
        .def("allocate_image", guarded(&Scheduler::allocate_image), "description"_a)
        .def(
            "format_features",  // of images, then of texel buffers
            [](Queue& self, int format) {
                const VkFormatProperties properties =
                    self.scheduler->context->adapter.handle.getFormatProperties(vk::Format{format});
                return std::pair(properties.optimalTilingFeatures, properties.bufferFeatures);
            },
            "format"_a)
        .def("run", guarded(&Scheduler::run), "commands"_a, "arguments"_a, "flush"_a)
        .def("replay", guarded(&Scheduler::replay), "recording"_a, "arguments"_a)
        .def("time", guarded(&Scheduler::time), "commands"_a, "arguments"_a, "timestamp_bits"_a)
        .def("submit_deferred", guarded(&Scheduler::submit_deferred))
        .def("sync", guarded(&Scheduler::sync))
        .def(
            "fault", [](Queue& self, ThreadId thread) { return self.scheduler->fault(thread); },
            "thread"_a)
        .def(
            "take_reports",
            [](Queue& self, ThreadId thread) {
                const std::string reports = self.scheduler->take_reports(thread);
                return nb::bytes(reports.data(), reports.size());
            },
            "thread"_a)
        .def("take_fault", guarded(&Scheduler::take_fault), "thread"_a)
        .def("release_memory", guarded(&Scheduler::release_memory))
        .def_prop_rw(
            "auto_barriers", [](Queue& self) { return self.scheduler->auto_barriers; },
            [](Queue& self, bool on) { self.scheduler->auto_barriers = on; })
        .def("usage", [](Queue& self) { return self.scheduler->device_pool->usage; })
        .def("reset_peak",
             [](Queue& self) {
                 Usage& usage = self.scheduler->device_pool->usage;
                 usage.peak_bytes = usage.used_bytes;
             })
        .def("take_validation_messages",
             [](Queue& self) { return self.scheduler->context->instance.log.take(); })
        .def("cached_pipelines", [](Queue& queue) {
            const auto data = queue.guarded([](Scheduler& self) {
                return self.context->device->getPipelineCacheData(*self.context->pipeline_cache);
            });
            return nb::bytes(data.data(), data.size());
        });

    // Returns this thread's events since the last call, and says whether to collect more.
    module.def(
        "take_events",
        [](bool keep_tracing) {
            // On the heap: with mingw, a thread_local that has a destructor can hang the exit.
            using Events = std::remove_pointer_t<decltype(Scheduler::trace)>;
            const std::unique_ptr<Events> taken(
                std::exchange(Scheduler::trace, keep_tracing ? new Events : nullptr));
            return taken ? std::move(*taken) : Events();
        },
        "keep_tracing"_a);
}

void bind_call_cache(nb::module_& module) {
    nb::class_<PlannedCall>(module, "PlannedCall")
        .def(nb::init<nb::object, decltype(PlannedCall::scalars),
                      decltype(PlannedCall::allocations), decltype(PlannedCall::outputs)>(),
             "commands"_a.none(), "scalars"_a, "allocations"_a, "outputs"_a);
    nb::class_<CallCache>(module, "CallCache")
        .def(nb::init<size_t>(), "capacity"_a)
        .def("put", &CallCache::put, "identity"_a, "inputs"_a, "planned"_a)
        .def(
            "prepare",
            [](const CallCache& self, Queue& queue, nb::handle identity, nb::handle inputs,
               nb::handle device) {
                return queue.guarded([&](Scheduler& scheduler) {
                    return self.prepare(scheduler, identity, inputs, device);
                });
            },
            nb::sig("def prepare(self, queue: Queue, identity: object, inputs: object, "
                    "device: object, /) -> tuple[Commands | None, list[Buffer], list[typing.Any]]"
                    " | None"))
        .def("clear", &CallCache::clear);
}

void bind_host_copy(nb::module_& module) {
    using Target = nb::ndarray<uint8_t, nb::ndim<1>, nb::c_contig>;
    using Source = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig>;
    module.def(
        "copy_bytes",
        [](const Target& target, const Source& source) {
            if (target.size() != source.size()) throw Error("ArgumentError", "the sizes differ");
            CopyingThreads& threads = CopyingThreads::of_process();
            const GilRelease released;
            threads.copy(target.data(), source.data(), source.size());
        },
        "target"_a.noconvert(), "source"_a.noconvert());
}

}  // namespace
}  // namespace gcops

NB_MODULE(vulkan, module) {
    // Tensors may well be alive at exit.
    nb::set_leak_warnings(false);
    gcops::GilRelease::watch_for_exit();
    Py_AtExit(gcops::Scheduler::finish_all);
    nb::register_exception_translator(gcops::translate_error);
    gcops::bind_discovery(module);
    gcops::bind_resources(module);
    gcops::bind_commands(module);
    gcops::bind_limits(module);
    gcops::bind_queue(module);
    gcops::bind_call_cache(module);
    gcops::bind_host_copy(module);
}
