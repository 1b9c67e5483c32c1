// Large copies within the host's memory, where one core has a quarter of the rate of the bus.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>

namespace gcops {

// Python's threads won't do: handing the GIL around takes as long as copying 4 MiB.
class CopyingThreads {
  public:
    // They start at the first call, and anew after a fork. The GIL guards this.
    static CopyingThreads& of_process();

    // The caller copies too, so it never waits for a thread that has yet to wake.
    void copy(uint8_t* target, const uint8_t* source, size_t bytes);

  private:
    struct Job;

    CopyingThreads();
    [[noreturn]] void serve();

    const unsigned started_at_depth_;
    std::mutex mutex_;
    std::condition_variable posted_;
    std::shared_ptr<Job> latest_;
};

}  // namespace gcops
