// A device's queue: the batch being recorded, the batches in flight, and the pools.
//
// The GIL guards all of it. Only a wait releases the GIL, and it touches nothing but its fence.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <optional>

#include "batch.hpp"
#include "submit_budget.hpp"

namespace gcops {

// With validation, fills new memory. It is a NaN in every float width.
inline constexpr uint32_t kPoison = 0x7FFA7FFA;

// Commands that are submitted whole if they fit the budget, with their recorded command buffers.
struct Recording {
    struct CachedCommandBuffer {
        std::vector<uint64_t> key;  // identifies the arguments that the batch was recorded for
        std::shared_ptr<Batch> batch;
    };

    Commands commands;
    std::list<CachedCommandBuffer> cache;  // the most recently used first
    std::optional<bool> fits_budget;       // known from the first replay
};

class Scheduler {
  public:
    // Calls its argument until that returns true, letting other threads and signal handlers run.
    using Waiter = std::function<void(const std::function<bool()>&)>;

    Scheduler(std::shared_ptr<Context> context, SubmitBudget budget, MemoryLimits memory_limits,
              Waiter waiter);
    ~Scheduler();

    Buffer allocate(size_t bytes, bool on_host);
    Buffer allocate_image(const ImageDescription& description);

    // For a few bytes, which go in the submit that uses them.
    Buffer upload(std::string_view bytes);

    // Submit batching: while the device is busy, and in a burst of small calls, submits are deferred
    // and share one command buffer. These return true if a submit is still deferred.
    bool run(const Commands& commands, Arguments arguments, bool flush);
    bool replay(Recording& recording, Arguments arguments);
    void submit_deferred();

    // The seconds that each dispatch takes alone. With no `timestamp_bits`, by the host's clock.
    std::vector<double> time(const Commands& commands, Arguments arguments,
                             uint32_t timestamp_bits);
    void sync();
    void release_memory();

    // The code that shaders have so far written to a thread's fault word, or 0.
    uint32_t fault(ThreadId thread) const;

    // The same, and frees the word for any thread. That thread's work must have finished.
    uint32_t take_fault(ThreadId thread);

    // The buffer of that word, if the sanitizer has reported anything in it, or else nothing.
    std::string take_reports(ThreadId thread);

    // Throws unless the device can take calls.
    void check_usable() const;

    // Throws a DeviceError, as every later call will.
    [[noreturn]] void mark_lost(const vk::SystemError& cause);

    // Waits for the devices that Python's exit has left open, before their drivers are torn down.
    static void finish_all();

    const std::shared_ptr<Context> context;
    const std::shared_ptr<Pool> device_pool, host_pool;
    bool auto_barriers = true;

    // While gc.trace() is open, collects this thread's events.
    static thread_local std::vector<std::pair<std::string, std::string>>* trace;

  private:
    template <typename Allocate>
    Buffer with_retries(const Pool& pool, size_t bytes, Allocate allocate);
    size_t retiring_bytes() const;
    std::vector<Commands> cut(const Commands& commands);
    void record(const Commands& commands, const Arguments& arguments);
    std::vector<double> time_on_device(const Commands&, const Arguments&, uint32_t timestamp_bits);
    std::vector<double> time_on_host(const Commands& commands, const Arguments& arguments);
    Batch& open_batch(const Commands& commands);
    Buffer fault_word();
    bool is_busy();
    bool is_in_burst() const;
    void flush();
    void flush_or_defer();
    void record_whole(Batch& batch, const Commands& commands, const Arguments& arguments) const;
    void submit(std::shared_ptr<Batch> batch, size_t events_reported);
    void throttle();
    void wait(std::shared_ptr<Batch> batch);
    void retire();
    void finish() const;

    const SubmitBudget budget_;
    const MemoryLimits memory_limits_;
    const Waiter waiter_;
    std::shared_ptr<Batch> open_;
    std::deque<std::shared_ptr<Batch>> in_flight_;
    std::vector<std::shared_ptr<Batch>> free_batches_;
    std::chrono::steady_clock::time_point last_submit_;
    bool has_waited_ = false;  // since then
    // The validation layer crashes if a command buffer is freed before a later one has finished.
    std::shared_ptr<kp::Sequence> last_finished_;
    // A thread holds a word only from its first command that can fault to its next wait. Threads
    // that take turns thus get the same word, and with it the same cached command buffers.
    std::unordered_map<ThreadId, Buffer> fault_words_;
    std::vector<Buffer> free_fault_words_;
    std::string loss_cause_;
};

}  // namespace gcops
