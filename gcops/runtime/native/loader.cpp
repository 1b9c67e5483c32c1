#include "loader.hpp"

#include <string_view>

#include "errors.hpp"
#include "system.hpp"

VULKAN_HPP_DEFAULT_DISPATCH_LOADER_DYNAMIC_STORAGE

namespace gcops {
namespace {

constexpr size_t kMaxMessages = 256;
unsigned forks = 0;

Error missing(const std::string& what) {
    return {"DeviceError", "no Vulkan " + what + " found. " + kDriverAdvice};
}

void open_loader() {
    if (VULKAN_HPP_DEFAULT_DISPATCHER.vkGetInstanceProcAddr) return;
    const auto libraries = vulkan_libraries();
    for (const std::string& library : libraries) {
        if (const auto entry = load_function(library, "vkGetInstanceProcAddr")) {
            VULKAN_HPP_DEFAULT_DISPATCHER.init(reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry));
            after_fork([] { ++forks; });
            return;
        }
    }
    throw missing("loader (" + libraries.front() + ")");
}

// The loader hides a driver that is layered on another API, such as MoltenVK, unless it is asked
// for those. An old loader, or MoltenVK with no loader, hides nothing and lacks the extension.
vk::InstanceCreateFlags ask_for_portability([[maybe_unused]] std::vector<const char*>& extensions) {
#ifdef VK_KHR_portability_enumeration
    constexpr const char* kName = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
    for (const auto& offered : vk::enumerateInstanceExtensionProperties()) {
        if (std::string_view(offered.extensionName.data()) != kName) continue;
        extensions.push_back(kName);
        return vk::InstanceCreateFlagBits::eEnumeratePortabilityKHR;
    }
#endif
    return {};
}

VKAPI_ATTR VkBool32 VKAPI_CALL on_message(VkDebugUtilsMessageSeverityFlagBitsEXT,
                                          VkDebugUtilsMessageTypeFlagsEXT,
                                          const VkDebugUtilsMessengerCallbackDataEXT* message,
                                          void* log) {
    const std::string id = message->pMessageIdName ? message->pMessageIdName : "";
    // The loader's remarks on the installed drivers are not the layer's.
    if (id != "Loader Message") static_cast<ValidationLog*>(log)->add(id, message->pMessage);
    return VK_FALSE;
}

}  // namespace

unsigned fork_depth() { return forks; }

uint32_t validation_layer_version() {
    open_loader();
    for (const auto& layer : vk::enumerateInstanceLayerProperties()) {
        if (std::string_view(layer.layerName.data()) == kValidationLayer) return layer.specVersion;
    }
    return 0;
}

void ValidationLog::add(std::string id, std::string text) {
    std::lock_guard lock(mutex_);
    if (messages_.size() < kMaxMessages) messages_.push_back({std::move(id), std::move(text)});
}

void ValidationLog::attribute(const std::function<void()>& call,
                              const std::function<std::string(const std::string&)>& label_of) {
    std::unique_lock lock(mutex_);
    size_t first = messages_.size();
    lock.unlock();
    call();
    lock.lock();
    for (; first < messages_.size(); ++first) {
        messages_[first].label = label_of(messages_[first].text);
    }
}

std::vector<ValidationLog::Message> ValidationLog::take() {
    std::lock_guard lock(mutex_);
    return std::exchange(messages_, {});
}

Instance::Instance(bool validate) : validating(validate) {
    open_loader();
    const vk::ApplicationInfo application("gcops", 0, "Kompute", 0, VK_API_VERSION_1_3);
    std::vector<const char*> layers, extensions;
    const vk::InstanceCreateFlags flags = ask_for_portability(extensions);
    if (validate) {
        layers.push_back(kValidationLayer);
        extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
    }
    const VkDebugUtilsMessengerCreateInfoEXT messenger{
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                           VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_GENERAL_BIT_EXT |
                       VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                       VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
        .pfnUserCallback = on_message,
        .pUserData = &log};
    try {
        // Chained here too, or the layer would print its first messages on standard output.
        handle_ =
            vk::createInstanceUnique(vk::InstanceCreateInfo(flags, &application, layers, extensions)
                                         .setPNext(validate ? &messenger : nullptr));
    } catch (const vk::IncompatibleDriverError&) {
        throw missing("driver");
    } catch (const vk::InitializationFailedError&) {
        throw missing("driver");
    } catch (const vk::LayerNotPresentError&) {
        throw Error("ValidationError", "the Khronos validation layer is listed but fails to load");
    }
    // The loader's core entry points dispatch on their handle, so one set serves every instance.
    if (!VULKAN_HPP_DEFAULT_DISPATCHER.vkCreateDevice) VULKAN_HPP_DEFAULT_DISPATCHER.init(*handle_);
    if (!validate) return;

    const auto create =
        extension<PFN_vkCreateDebugUtilsMessengerEXT>("vkCreateDebugUtilsMessengerEXT");
    if (create(*handle_, &messenger, nullptr, &messenger_) != VK_SUCCESS) {
        throw Error("ValidationError", "can't listen to the validation layer");
    }
}

Instance::~Instance() {
    if (!messenger_) return;
    extension<PFN_vkDestroyDebugUtilsMessengerEXT>("vkDestroyDebugUtilsMessengerEXT")(
        *handle_, messenger_, nullptr);
}

std::vector<vk::PhysicalDevice> Instance::adapters() const {
    try {
        auto found = handle_->enumeratePhysicalDevices();
        if (!found.empty()) return found;
    } catch (const vk::InitializationFailedError&) {
        // Drivers are installed, but none found its hardware.
    }
    throw missing("device");
}

void Instance::begin_label(vk::CommandBuffer commands, const std::string& name) const {
    const VkDebugUtilsLabelEXT label{.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT,
                                     .pLabelName = name.c_str()};
    extension<PFN_vkCmdBeginDebugUtilsLabelEXT>("vkCmdBeginDebugUtilsLabelEXT")(commands, &label);
}

void Instance::end_label(vk::CommandBuffer commands) const {
    extension<PFN_vkCmdEndDebugUtilsLabelEXT>("vkCmdEndDebugUtilsLabelEXT")(commands);
}

}  // namespace gcops
