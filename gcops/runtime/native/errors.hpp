#pragma once

#include <stdexcept>
#include <string>

namespace gcops {

// Reaches Python as the class of this name in gcops.core.errors.
struct Error : std::runtime_error {
    Error(const char* type, const std::string& message) : runtime_error(message), type(type) {}
    const char* type;
};

}  // namespace gcops
