// A device's queue: the batch being recorded, the batches in flight, and the pools.
//
// Python's global lock guards all of it. Only a wait lets that lock go, and touches nothing else.
#pragma once

#include <deque>
#include <functional>

#include "batch.hpp"

namespace gcops {

// With validation, fills new memory. It is a NaN in every float width.
inline constexpr uint32_t kPoison = 0x7FFA7FFA;

// Commands that are submitted whole, with the batches already recorded for them.
struct Recording {
    struct Take {
        std::vector<uint64_t> blocks;  // identifies the arguments that the batch was recorded for
        std::shared_ptr<Batch> batch;
    };

    Commands commands;
    std::list<Take> takes;  // the most recently used first
};

class Scheduler {
  public:
    // Calls its argument until that returns true, letting other threads and signal handlers run.
    using Waiter = std::function<void(const std::function<bool()>&)>;

    Scheduler(std::shared_ptr<Context> context, Waiter waiter);
    ~Scheduler();

    Buffer allocate(size_t bytes, bool on_host);

    // While the device is busy, a submit is chained to the last in one command buffer, which saves
    // the gap between two submits. These return whether such a chain waits for submit_chain().
    bool run(const Commands& commands, const Arguments& arguments, bool flush);
    bool replay(Recording& recording, const Arguments& arguments);
    void submit_chain();

    std::vector<uint64_t> time(const Commands& commands, const Arguments& arguments);
    void sync();
    void release_memory();

    // Throws unless the device can take calls.
    void check_usable() const;

    // Counts the device as lost from now on, and throws that.
    [[noreturn]] void give_up(const vk::SystemError& cause);

    // Waits for the devices that Python's exit has left open, before their drivers are torn down.
    static void finish_all();

    const std::shared_ptr<Context> context;
    const std::shared_ptr<Pool> device_pool, host_pool;
    bool auto_barriers = true;

    // Where set, takes this thread's events.
    static thread_local std::vector<std::pair<std::string, std::string>>* trace;

  private:
    Batch& open_batch(const Commands& commands);
    bool is_busy();
    void flush();
    void flush_or_chain();
    void record_whole(Batch& batch, const Commands& commands, const Arguments& arguments) const;
    void submit(std::shared_ptr<Batch> batch, size_t events_reported);
    void wait(std::shared_ptr<Batch> batch);
    void retire();
    void finish() const;

    const Waiter waiter_;
    std::shared_ptr<Batch> open_;
    std::deque<std::shared_ptr<Batch>> in_flight_;
    std::vector<std::shared_ptr<Batch>> spare_;
    // The validation layer crashes if a command buffer goes before a later one has finished.
    std::shared_ptr<kp::Sequence> last_finished_;
    std::string lost_to_;
};

}  // namespace gcops
