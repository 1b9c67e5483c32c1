// The optional features and extensions of a device that gcops turns on: all that shaders can use.
#pragma once

#include <memory>
#include <set>

#include "loader.hpp"

namespace gcops {

class Features {
  public:
    explicit Features(vk::PhysicalDevice handle);
    Features(const Features&) = delete;

    bool offers(const char* extension) const { return offered_.contains(extension); }

    // For vkCreateDevice.
    vk::PhysicalDeviceFeatures2 chain;
    std::vector<const char*> extensions;

    // As gcops/spirv/features.py has them.
    std::set<std::string> names;
    bool can_choose_subgroup_size = false;

  private:
    void add_core();
    void add_types();
    void add_atomics();
    void add_memory();
    void add_descriptor_indexing();
    void add_subgroups();
    void add_matrices();
    void add_float_controls();

    void list(const char* name, bool present);
    bool enable(const char* extension);

    // Enables an extension with all its features, or returns a struct in which none is set.
    template <typename Struct>
    Struct& enable(const char* extension);

    const vk::PhysicalDevice handle_;
    std::set<std::string> offered_;
    std::vector<std::shared_ptr<void>> structs_;  // what `chain` points to
};

}  // namespace gcops
