// Estimates how long commands take, and cuts them into submits that no GPU watchdog will end.
#pragma once

#include "commands.hpp"

namespace gcops {

// What a device is taken to do in a second.
struct Speed {
    double dispatches, flops, bytes, transferred_bytes;
};

struct SubmitBudget {
    double estimate(const Command& command) const;
    double estimate(const Commands& commands) const;

    // The same work in parts, each of which fits the budget or is a command that can't be divided.
    std::vector<Commands> cut(const Commands& commands) const;

    double seconds;  // for one submit; may be infinite
    Speed speed;
};

}  // namespace gcops
