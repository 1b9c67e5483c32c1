// Compiled apart from the rest: windows.h has macros named MemoryBarrier, min, max and interface.
#include "system.hpp"

#include <cstdlib>

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#include <pthread.h>
#endif

namespace gcops {

#if defined(_WIN32)

std::vector<std::string> vulkan_libraries() { return {"vulkan-1.dll"}; }

const char* const kDriverAdvice =
    "Install the newest driver from your GPU's maker (AMD, Intel, NVIDIA or Qualcomm), which "
    "brings Vulkan with it";

#elif defined(__APPLE__)

std::vector<std::string> vulkan_libraries() {
    // macOS has no Vulkan, so dlopen's own search finds only what the user or conda has put there.
    std::vector<std::string> folders{""};
    if (const char* sdk = std::getenv("VULKAN_SDK")) folders.push_back(std::string(sdk) + "/lib/");
    // Homebrew on Apple silicon; Homebrew on Intel, and the SDK's system-wide install; MacPorts.
    folders.insert(folders.end(), {"/opt/homebrew/lib/", "/usr/local/lib/", "/opt/local/lib/"});

    // MoltenVK works with no loader too, but then without the validation layer.
    std::vector<std::string> libraries;
    for (const char* name : {"libvulkan.1.dylib", "libMoltenVK.dylib"}) {
        for (const std::string& folder : folders) libraries.push_back(folder + name);
    }
    return libraries;
}

const char* const kDriverAdvice =
    "Install MoltenVK, which runs Vulkan on Metal: `brew install molten-vk vulkan-loader`, or the "
    "Vulkan SDK";

#else

std::vector<std::string> vulkan_libraries() { return {"libvulkan.so.1"}; }

const char* const kDriverAdvice =
    "Install your GPU's Vulkan driver, or lavapipe, which needs no GPU: "
    "`apt-get install libvulkan1 mesa-vulkan-drivers`, or `mesa-lavapipe` and `libvulkan-loader` "
    "from conda-forge";

#endif

#ifdef _WIN32

AnyFunction load_function(const std::string& library, const char* name) {
    // Python's own rule for DLLs, which leaves out the current folder and PATH.
    const HMODULE handle =
        LoadLibraryExA(library.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    return handle ? reinterpret_cast<AnyFunction>(GetProcAddress(handle, name)) : nullptr;
}

void after_fork(void (*)()) {}  // Windows has no fork()

#else

AnyFunction load_function(const std::string& library, const char* name) {
    void* const handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
    return handle ? reinterpret_cast<AnyFunction>(dlsym(handle, name)) : nullptr;
}

void after_fork(void (*handler)()) { pthread_atfork(nullptr, nullptr, handler); }

#endif

}  // namespace gcops
