#include "host_copy.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <system_error>
#include <thread>

#include "loader.hpp"

namespace gcops {
namespace {

constexpr unsigned kCopyingThreads = 4;  // with the caller
constexpr size_t kPartBytes = 64 << 10;

}  // namespace

struct CopyingThreads::Job {
    Job(uint8_t* target, const uint8_t* source, size_t bytes)
        : target(target), source(source), bytes(bytes) {}

    void copy_parts() {
        for (size_t start; (start = claimed.fetch_add(kPartBytes)) < bytes;) {
            const size_t count = std::min(kPartBytes, bytes - start);
            std::memcpy(target + start, source + start, count);
            copied += count;
        }
    }

    uint8_t* const target;
    const uint8_t* const source;
    const size_t bytes;
    std::atomic<size_t> claimed = 0, copied = 0;
};

CopyingThreads& CopyingThreads::of_process() {
    // Never freed, since its threads never end.
    static CopyingThreads* threads = nullptr;
    if (!threads || threads->started_at_depth_ != fork_depth()) threads = new CopyingThreads;
    return *threads;
}

CopyingThreads::CopyingThreads() : started_at_depth_(fork_depth()) {
    const unsigned count = std::min(kCopyingThreads, std::thread::hardware_concurrency());
    try {
        for (unsigned n = 1; n < count; ++n) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
        // With no room for a stack, the caller copies alone.
    }
}

void CopyingThreads::serve() {
    for (std::shared_ptr<Job> job;; job->copy_parts()) {
        std::unique_lock lock(mutex_);
        posted_.wait(lock, [&] { return latest_ != job; });
        job = latest_;
    }
}

void CopyingThreads::copy(uint8_t* target, const uint8_t* source, size_t bytes) {
    const auto job = std::make_shared<Job>(target, source, bytes);
    {
        const std::lock_guard lock(mutex_);
        latest_ = job;
    }
    posted_.notify_all();
    job->copy_parts();
    while (job->copied < bytes) std::this_thread::yield();
}

}  // namespace gcops
