// All that differs between operating systems. No other file includes a system's own headers.
#pragma once

#include <string>
#include <vector>

namespace gcops {

// The libraries that may give this system Vulkan, the preferred first.
std::vector<std::string> vulkan_libraries();

// How this system's users get a Vulkan driver.
extern const char* const kDriverAdvice;

using AnyFunction = void (*)();

// Null where the library or the function is missing. The library stays loaded.
AnyFunction load_function(const std::string& library, const char* name);

// Has the child of each later fork() call `handler`.
void after_fork(void (*handler)());

}  // namespace gcops
