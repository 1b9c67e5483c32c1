// Numbers for the threads that call gcops, so that an error can go to the thread that caused it.
#pragma once

#include <atomic>
#include <cstdint>

namespace gcops {

// Never reused, unlike the system's thread IDs.
using ThreadId = uint64_t;

inline ThreadId current_thread() {
    static std::atomic<ThreadId> last = 0;
    thread_local const ThreadId id = ++last;
    return id;
}

}  // namespace gcops
