// One device's planned eager calls. In Python, finding a plan and making its results would take
// longer than recording it does.
#pragma once

#include <nanobind/nanobind.h>

#include <unordered_map>

#include "scheduler.hpp"

namespace gcops {

namespace nb = nanobind;

struct PlannedCall {
    nb::object commands;
    std::vector<nb::object> scalars;                   // the buffers of the shared scalars
    std::vector<std::pair<size_t, bool>> allocations;  // bytes, and whether on the host
    std::vector<std::pair<size_t, nb::object>> outputs;  // a buffer's number, and a tensor info
};

// A call is known by its operator's identity, and by its inputs' types and the addresses of their
// tensor infos, most of which are interned. A shared scalar is known by its own address.
class CallCache {
  public:
    explicit CallCache(size_t capacity) : capacity_(capacity) {}

    void put(nb::handle identity, nb::handle inputs, PlannedCall planned) {
        if (calls_.size() >= capacity_) clear();
        Call call{nb::borrow(identity), keys_of(inputs), std::move(planned)};
        const size_t hash = hash_of(identity, call.inputs);
        calls_[hash] = std::make_shared<const Call>(std::move(call));
    }

    // For a known call, uploads its host arrays, allocates, and returns its commands, their buffers
    // and its results. Otherwise None.
    nb::object prepare(Scheduler& scheduler, nb::handle identity, nb::handle inputs,
                       nb::handle device) const {
        const auto call = find(identity, keys_of(inputs));
        if (!call) return nb::none();

        nb::list buffers, results;
        auto scalar = call->planned.scalars.begin();
        for (const nb::handle input : inputs) {
            if (input.type().is(tensor_type_)) {
                if (!device.is(input.attr(device_))) return nb::none();
                buffers.append(nb::getattr(input, buffer_));
            } else if (input.type().is(host_array_type_)) {
                const nb::bytes bytes(input.attr("values").attr("tobytes")());
                buffers.append(scheduler.upload({bytes.c_str(), bytes.size()}));
            } else {
                buffers.append(*scalar++);
            }
        }
        for (const auto& [bytes, on_host] : call->planned.allocations) {
            buffers.append(scheduler.allocate(bytes, on_host));
        }
        for (const auto& [buffer, info] : call->planned.outputs) {
            results.append(new_tensor(device, buffers[buffer], info));
        }
        return nb::make_tuple(call->planned.commands, buffers, results);
    }

    // Destructors may run Python code, which must find the map whole.
    void clear() { std::exchange(calls_, {}); }

  private:
    struct Call {
        nb::object identity;
        std::vector<nb::object> inputs;  // held, so that no other object gets their addresses
        PlannedCall planned;
    };

    static size_t hash_of(nb::handle identity, const std::vector<nb::object>& keys) {
        auto hash = static_cast<size_t>(nb::hash(identity));
        for (const auto& key : keys) hash = hash * 1000003 ^ reinterpret_cast<uintptr_t>(key.ptr());
        return hash;
    }

    // The result is shared, since another thread may clear the cache while an allocation waits.
    std::shared_ptr<const Call> find(nb::handle identity,
                                     const std::vector<nb::object>& keys) const {
        const auto found = calls_.find(hash_of(identity, keys));
        if (found == calls_.end()) return nullptr;
        const auto call = found->second;
        const auto is_same = [](nb::handle a, nb::handle b) { return a.is(b); };
        const bool matches =
            std::ranges::equal(call->inputs, keys, is_same) && call->identity.equal(identity);
        return matches ? call : nullptr;
    }

    std::vector<nb::object> keys_of(nb::handle inputs) const {
        std::vector<nb::object> keys;
        keys.reserve(2 * nb::len(inputs));
        for (const nb::handle input : inputs) {
            const nb::handle type = input.type();
            const bool has_own_buffer = type.is(tensor_type_) || type.is(host_array_type_);
            keys.push_back(nb::borrow(type));
            keys.push_back(has_own_buffer ? nb::getattr(input, info_) : nb::borrow(input));
        }
        return keys;
    }

    // As Tensor.__init__ does.
    nb::object new_tensor(nb::handle device, nb::handle buffer, nb::handle info) const {
        auto* type = reinterpret_cast<PyTypeObject*>(tensor_type_.ptr());
        auto tensor = nb::steal(PyType_GenericAlloc(type, 0));
        if (!tensor.is_valid()) throw nb::python_error();
        nb::setattr(tensor, device_, device);
        nb::setattr(tensor, buffer_, buffer);
        nb::setattr(tensor, info_, info);
        return tensor;
    }

    const size_t capacity_;
    const nb::object tensor_type_ = nb::module_::import_("gcops.runtime.tensor").attr("Tensor");
    const nb::object host_array_type_ = nb::module_::import_("gcops.core.array").attr("HostArray");
    const nb::object device_ = nb::steal(PyUnicode_InternFromString("device"));
    const nb::object buffer_ = nb::steal(PyUnicode_InternFromString("_buffer"));
    const nb::object info_ = nb::steal(PyUnicode_InternFromString("info"));
    std::unordered_map<size_t, std::shared_ptr<const Call>> calls_;  // by hash
};

}  // namespace gcops
