// The Vulkan loader, opened at first use, and the instances made through it.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <utility>
#include <vector>
#include <vulkan/vulkan.hpp>

#include "thread.hpp"

namespace gcops {

inline constexpr const char* kValidationLayer = "VK_LAYER_KHRONOS_validation";

// Counts the forks between the first process and this one.
unsigned fork_depth();

// The validation layer's Vulkan version, or 0 where it is not installed.
uint32_t validation_layer_version();

// What the validation layer and gcops's own checks have found. The layer reports from any thread.
class ValidationLog {
  public:
    struct Message {
        std::string id, text;
        std::string label;                   // of the dispatch at fault, where that is known
        ThreadId thread = current_thread();  // that reported it, which may be the layer's own
    };

    void add(std::string id, std::string text);
    std::vector<Message> take();

    // Labels each message that `call` causes with `label_of(text)`: older layers omit debug labels.
    void attribute(const std::function<void()>& call,
                   const std::function<std::string(const std::string&)>& label_of);

  private:
    std::mutex mutex_;
    std::vector<Message> messages_;
};

class Instance {
  public:
    explicit Instance(bool validate);
    ~Instance();
    Instance(const Instance&) = delete;

    std::vector<vk::PhysicalDevice> adapters() const;

    // Brackets commands with a name that the layer's messages repeat. Only with validation.
    void begin_label(vk::CommandBuffer commands, const std::string& name) const;
    void end_label(vk::CommandBuffer commands) const;

    const bool validating;
    ValidationLog log;

  private:
    template <typename Function>
    Function extension(const char* name) const {
        return reinterpret_cast<Function>(handle_->getProcAddr(name));
    }

    vk::UniqueInstance handle_;
    VkDebugUtilsMessengerEXT messenger_ = VK_NULL_HANDLE;

    friend class Adapter;
};

}  // namespace gcops
