#include "scheduler.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

namespace gcops {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxInFlight = 32;
// A wait lets other threads' work in, and Ctrl-C, so a call puts it off until it has submitted all.
constexpr size_t kMaxInFlightWithinCall = 256;
constexpr size_t kMaxOperations = 4096;  // in a batch that nobody flushes
constexpr size_t kMaxCachedCommandBuffers = 6;
constexpr size_t kBusyInFlight = 2;
constexpr size_t kMaxBatchedCommands = 32;  // longer ones cost more to record than batching saves

// A submit costs the host as much as a whole small call. So for this long after one, further work
// is deferred as well, until its estimate says that the device would have much to do.
constexpr auto kBurst = 150us;
constexpr double kMaxBurstSeconds = 400e-6;
// After a wait the device is idle, and the host is likely to wait again, so less is held back.
constexpr double kMaxBurstSecondsAfterWait = 15e-6;

// A wait spins for this long first, since a sleeping thread wakes some 30 us late.
constexpr auto kSpin = 3ms;
constexpr std::chrono::nanoseconds kSignalInterval = 20ms;

std::set<const Scheduler*> open_schedulers;

bool is_cpu(const Context& context) { return context.adapter.info.kind == "Cpu"; }

Error device_lost(const std::string& cause) {
    return {"DeviceError", "the device was lost (" + cause + "); open a new gcops.Device"};
}

uint32_t* words_in(const Buffer& buffer) {
    return reinterpret_cast<uint32_t*>(buffer.lease->slab->mapped + buffer.lease->offset);
}

// Null unless the command is a dispatch that launches threads.
const Dispatch* launch_of(const Command& command) {
    const auto* dispatch = std::get_if<Dispatch>(&command);
    return dispatch && dispatch->pipeline ? dispatch : nullptr;
}

void report(const Batch& batch, size_t first_event) {
    if (!Scheduler::trace) return;
    for (const auto& [kind, name] : std::span(batch.events).subspan(first_event)) {
        Scheduler::trace->emplace_back(kind, name);
    }
}

}  // namespace

thread_local std::vector<std::pair<std::string, std::string>>* Scheduler::trace = nullptr;

Scheduler::Scheduler(std::shared_ptr<Context> opened, SubmitBudget budget,
                     MemoryLimits memory_limits, Waiter waiter)
    : context(std::move(opened)),
      device_pool(std::make_shared<Pool>(context, false, memory_limits)),
      host_pool(std::make_shared<Pool>(context, true, memory_limits)),
      budget_(budget),
      memory_limits_(memory_limits),
      waiter_(std::move(waiter)) {
    open_schedulers.insert(this);
}

Scheduler::~Scheduler() {
    open_schedulers.erase(this);
    finish();
}

void Scheduler::finish_all() {
    for (const Scheduler* scheduler : open_schedulers) {
        if (!scheduler->context->inherited()) scheduler->finish();
    }
}

void Scheduler::finish() const {
    // A lost device has no work left to wait for, so the result does not matter.
    VULKAN_HPP_DEFAULT_DISPATCHER.vkDeviceWaitIdle(*context->device);
}

void Scheduler::mark_lost(const vk::SystemError& cause) {
    loss_cause_ = cause.what();
    throw device_lost(loss_cause_);
}

void Scheduler::check_usable() const {
    if (!loss_cause_.empty()) throw device_lost(loss_cause_);
    if (context->inherited()) {
        throw Error("DeviceError",
                    "a device does not survive fork(): start processes with the 'spawn' method, "
                    "or open a new gcops.Device in the child");
    }
}

template <typename Allocate>
Buffer Scheduler::with_retries(const Pool& pool, size_t bytes, Allocate allocate) {
    const auto attempt = [&](bool frugal) -> Buffer {
        try {
            return allocate(frugal);
        } catch (const vk::OutOfDeviceMemoryError&) {
        } catch (const vk::OutOfHostMemoryError&) {
        } catch (const vk::TooManyObjectsError&) {
        }
        return {};
    };
    Buffer buffer = attempt(false);
    if (!buffer.lease) {
        release_memory();
        buffer = attempt(false);
    }
    if (!buffer.lease) buffer = attempt(true);
    if (!buffer.lease) {
        throw Error("OutOfMemoryError",
                    fmt::format("can't allocate {} bytes on {}, with {} bytes in use and {} of its "
                                "{} allocations made",
                                bytes, context->adapter.info.name, pool.usage.used_bytes,
                                context->slabs, memory_limits_.allocations));
    }
    return buffer;
}

Buffer Scheduler::allocate(size_t bytes, bool on_host) {
    Pool& pool = on_host ? *host_pool : *device_pool;
    // Or a loop that never waits would hold a slab for each submit in flight.
    if (retiring_bytes() > memory_limits_.retiring_bytes && !pool.has_free_block(bytes)) sync();

    Buffer buffer =
        with_retries(pool, bytes, [&](bool frugal) { return pool.allocate(bytes, frugal); });
    if (context->instance.validating && !on_host && bytes > 0) {
        const Fill poison{{Operand{0u, 0, bytes, Access::kWrite}}, kPoison};
        run(Commands({poison}), {buffer}, false);
    }
    return buffer;
}

Buffer Scheduler::allocate_image(const ImageDescription& description) {
    if (retiring_bytes() > memory_limits_.retiring_bytes) sync();
    return with_retries(*device_pool, description.bytes,
                        [&](bool) { return device_pool->allocate_image(description); });
}

Buffer Scheduler::upload(std::string_view bytes) {
    const size_t size = bytes.size();
    const Buffer staging = allocate(size, true), buffer = allocate(size, false);
    std::memcpy(words_in(staging), bytes.data(), size);
    const Operand source{0u, 0, size, Access::kRead}, target{1u, 0, size, Access::kWrite};
    run(Commands({Transfer{{source, target}}}), {staging, buffer}, false);
    return buffer;
}

size_t Scheduler::retiring_bytes() const {
    return context->slab_bytes - device_pool->usage.reserved_bytes -
           host_pool->usage.reserved_bytes;
}

void Scheduler::release_memory() {
    sync();
    device_pool->trim(0);
    host_pool->trim(0);
}

Buffer Scheduler::fault_word() {
    const ThreadId thread = current_thread();
    if (!fault_words_.contains(thread)) {
        if (free_fault_words_.empty()) free_fault_words_.push_back(allocate(kReportBytes, true));
        fault_words_[thread] = free_fault_words_.back();
        std::fill_n(words_in(fault_words_[thread]), 1 + kReportCounters, 0u);
        free_fault_words_.pop_back();
    }
    return fault_words_[thread];
}

uint32_t Scheduler::fault(ThreadId thread) const {
    const auto held = fault_words_.find(thread);
    return held == fault_words_.end() ? 0 : *words_in(held->second);
}

std::string Scheduler::take_reports(ThreadId thread) {
    const auto held = fault_words_.find(thread);
    if (held == fault_words_.end()) return {};
    uint32_t* words = words_in(held->second);
    const std::span counters(words + 1, kReportCounters);
    if (std::ranges::all_of(counters, std::logical_not())) return {};
    std::string reports(reinterpret_cast<const char*>(words), kReportBytes);
    std::ranges::fill(counters, 0u);
    return reports;
}

uint32_t Scheduler::take_fault(ThreadId thread) {
    const uint32_t code = fault(thread);
    if (const auto held = fault_words_.extract(thread)) free_fault_words_.push_back(held.mapped());
    return code;
}

Batch& Scheduler::open_batch(const Commands& commands) {
    if (!open_) {
        if (free_batches_.empty()) retire();
        if (free_batches_.empty()) {
            free_batches_.push_back(make_fork_safe<Batch>(context, host_pool));
        }
        open_ = std::move(free_batches_.back());
        free_batches_.pop_back();
    }
    open_->hold(commands, {});
    return *open_;
}

bool Scheduler::run(const Commands& commands, Arguments arguments, bool flush_at_end) {
    if (commands.can_fault) arguments.push_back(fault_word());
    const double seconds = budget_.estimate(commands);
    if (seconds > budget_.seconds) {
        for (const Commands& part : cut(commands)) {
            flush();
            record(part, arguments);
        }
    } else {
        if (open_ && open_->estimated_seconds + seconds > budget_.seconds) flush();
        record(commands, arguments);
    }
    if (flush_at_end) flush_or_defer();
    throttle();
    return open_ && open_->has_deferred_submit();
}

// Also builds the pipelines that the parts need, which must not be done with the GIL held.
std::vector<Commands> Scheduler::cut(const Commands& commands) {
    std::vector<Commands> parts = budget_.cut(commands);
    std::set<Pipeline*> divided;
    for (const Commands& part : parts) {
        for (const Command& command : *part.list) {
            const Dispatch* dispatch = launch_of(command);
            if (dispatch && dispatch->has_base()) divided.insert(dispatch->pipeline.get());
        }
    }
    for (Pipeline* pipeline : divided) waiter_([&] { return bool(pipeline->with_base()); });
    return parts;
}

void Scheduler::record(const Commands& commands, const Arguments& arguments) {
    Batch* batch = nullptr;
    for (const Command& command : *commands.list) {
        if (!batch) batch = &open_batch(commands);
        const size_t reported = batch->events.size();
        batch->add(command, arguments, auto_barriers);
        batch->estimated_seconds += budget_.estimate(command);
        report(*batch, reported);
        if (std::holds_alternative<Flush>(command) || batch->size() >= kMaxOperations) {
            flush_or_defer();
            batch = nullptr;
        }
    }
}

// Validation turns submit batching off, so that the layer sees the submits that were asked for.
bool Scheduler::is_busy() {
    retire();
    return in_flight_.size() >= kBusyInFlight && !context->instance.validating;
}

bool Scheduler::is_in_burst() const {
    const double most = has_waited_ ? kMaxBurstSecondsAfterWait : kMaxBurstSeconds;
    return open_->estimated_seconds < most && !context->instance.validating &&
           std::chrono::steady_clock::now() < last_submit_ + kBurst;
}

void Scheduler::flush_or_defer() {
    if (!open_ || open_->size() >= kMaxOperations || !(is_in_burst() || is_busy())) return flush();
    const size_t reported = open_->events.size();
    open_->defer_submit();
    report(*open_, reported);
}

void Scheduler::submit_deferred() {
    if (open_ && open_->has_deferred_submit()) flush();
    throttle();
}

void Scheduler::record_whole(Batch& batch, const Commands& commands,
                             const Arguments& arguments) const {
    batch.hold(commands, {});
    for (const Command& command : *commands.list) batch.add(command, arguments, auto_barriers);
}

bool Scheduler::replay(Recording& recording, Arguments arguments) {
    if (!recording.fits_budget.has_value()) {
        recording.fits_budget = budget_.estimate(recording.commands) <= budget_.seconds;
    }
    // Work of several submits caches none: the device runs one while the host records the next.
    if (!*recording.fits_budget) return run(recording.commands, std::move(arguments), true);

    const auto& list = *recording.commands.list;
    const auto is_flush = [](const Command& command) {
        return std::holds_alternative<Flush>(command);
    };
    if (list.size() <= kMaxBatchedCommands && is_busy() && std::ranges::none_of(list, is_flush)) {
        flush_or_defer();
        return run(recording.commands, std::move(arguments), true);
    }
    if (recording.commands.can_fault) arguments.push_back(fault_word());
    flush();
    // Under validation, a command buffer's labels name the thread that recorded it.
    std::vector<uint64_t> key{auto_barriers, context->instance.validating ? current_thread() : 0};
    for (const Buffer& buffer : arguments) {
        key.insert(key.end(), {buffer.lease->slab->serial, buffer.lease->offset});
    }

    // A batch with a second owner is in flight, or another thread is waiting for it.
    auto& cache = recording.cache;
    retire();
    auto cached = std::ranges::find_if(cache, [&](const Recording::CachedCommandBuffer& candidate) {
        return candidate.batch.use_count() == 1 && candidate.key == key;
    });
    if (cached == cache.end()) {
        if (cache.size() >= kMaxCachedCommandBuffers) {
            wait(cache.back().batch);
            flush();
        }
        std::shared_ptr<Batch> batch;
        if (cache.size() >= kMaxCachedCommandBuffers && cache.back().batch.use_count() == 1) {
            const bool same = cache.back().key == key;
            batch = std::move(cache.back().batch);
            cache.pop_back();
            if (!same) batch->reset();
        } else {
            batch = make_fork_safe<Batch>(context, host_pool);
        }
        if (batch->size() == 0) record_whole(*batch, recording.commands, arguments);
        cached = cache.insert(cache.begin(), {std::move(key), std::move(batch)});
    }
    cache.splice(cache.begin(), cache, cached);
    cached->batch->hold(recording.commands, arguments);
    submit(cached->batch, 0);
    throttle();
    return false;
}

std::vector<double> Scheduler::time(const Commands& commands, Arguments arguments,
                                    uint32_t timestamp_bits) {
    if (commands.can_fault) arguments.push_back(fault_word());
    std::vector<double> seconds;
    for (const Commands& part : cut(commands)) {
        const auto times = timestamp_bits ? time_on_device(part, arguments, timestamp_bits)
                                          : time_on_host(part, arguments);
        auto next = times.begin();
        for (const Command& command : *part.list) {
            const Dispatch* dispatch = launch_of(command);
            if (!dispatch) continue;
            if (!dispatch->has_base()) seconds.push_back(0);
            seconds.back() += *next++;
        }
    }
    return seconds;
}

std::vector<double> Scheduler::time_on_device(const Commands& commands, const Arguments& arguments,
                                              uint32_t timestamp_bits) {
    flush();
    // Each command may bring two barriers of its own, and gets a third that isolates it.
    // Clearing the sanitizer's shadow takes five more operations, and indirect dispatch one.
    const auto timestamps = static_cast<uint32_t>(10 * commands.list->size() + 2);
    const auto batch = make_fork_safe<Batch>(context, host_pool, timestamps);
    batch->hold(commands, {});
    for (const Command& command : *commands.list) {
        if (std::holds_alternative<Barrier>(command)) continue;
        batch->add(command, arguments, true);
        batch->add(Barrier{}, {}, true);
    }
    submit(batch, 0);
    wait(batch);
    const double tick = context->adapter.info.nanoseconds_per_tick * 1e-9;
    std::vector<double> seconds;
    for (const uint64_t ticks : batch->dispatch_ticks(timestamp_bits)) {
        seconds.push_back(static_cast<double>(ticks) * tick);
    }
    return seconds;
}

// Each time includes a submit and a wait.
std::vector<double> Scheduler::time_on_host(const Commands& commands, const Arguments& arguments) {
    sync();
    std::vector<double> seconds;
    for (const Command& command : *commands.list) {
        record(Commands({command}), arguments);
        const auto start = std::chrono::steady_clock::now();
        sync();
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
        if (launch_of(command)) seconds.push_back(taken.count());
    }
    return seconds;
}

void Scheduler::flush() {
    // submit() may wait, and another thread may open a batch meanwhile.
    while (open_) {
        const size_t reported = open_->events.size();
        submit(std::move(open_), reported);
    }
}

void Scheduler::submit(std::shared_ptr<Batch> batch, size_t events_reported) {
    try {
        batch->submit();
    } catch (const vk::SystemError& error) {
        // The batch may hold earlier calls' work, whose tensors would now be wrong in silence.
        mark_lost(error);
    }
    last_submit_ = std::chrono::steady_clock::now();
    has_waited_ = false;
    report(*batch, events_reported);
    in_flight_.push_back(std::move(batch));
    if (in_flight_.size() > kMaxInFlightWithinCall) wait(in_flight_.front());
}

void Scheduler::throttle() {
    while (in_flight_.size() > kMaxInFlight) wait(in_flight_.front());
}

void Scheduler::sync() {
    flush();
    if (!in_flight_.empty()) wait(in_flight_.back());
    has_waited_ = true;
}

void Scheduler::wait(std::shared_ptr<Batch> batch) {
    if (!batch->finished()) {
        const vk::Device device = *context->device;
        const vk::Fence fence = batch->fence();
        const auto spin_until = std::chrono::steady_clock::now() + (is_cpu(*context) ? 0ms : kSpin);
        waiter_([&] {
            while (std::chrono::steady_clock::now() < spin_until) {
                if (device.getFenceStatus(fence) == vk::Result::eSuccess) return true;
            }
            return device.waitForFences(fence, true, kSignalInterval.count()) ==
                   vk::Result::eSuccess;
        });
    }
    batch.reset();
    retire();
}

void Scheduler::retire() {
    while (!in_flight_.empty() && in_flight_.front()->finished()) {
        auto batch = std::move(in_flight_.front());
        in_flight_.pop_front();
        last_finished_ = batch->sequence();
        if (batch.use_count() > 1 || free_batches_.size() >= kMaxInFlight) continue;
        batch->reset();
        free_batches_.push_back(std::move(batch));
    }
}

}  // namespace gcops
