// One submit: a kp::Sequence, with the descriptors and the memory that its commands use.
#pragma once

#include <kompute/Sequence.hpp>

#include "hazards.hpp"
#include "operations.hpp"

namespace gcops {

// What gc.trace() reports: a kind and a name.
using Event = std::pair<const char*, std::string_view>;

class Batch {
  public:
    explicit Batch(std::shared_ptr<Context> context, uint32_t timestamps = 0);

    // Keeps commands and their buffers alive for as long as the device may use them.
    void hold(const Commands& commands, const Arguments& arguments);

    // Records one held command, behind the barrier that it needs, if `auto_barriers`, and holds the
    // arguments that it uses.
    void add(const Command& command, const Arguments& arguments, bool auto_barriers);

    // Ends one submit's worth of work with a full barrier. More may be chained behind it.
    void end_link();
    bool chained() const { return linked_operations_ > 0; }

    // The first submit closes the batch. Once finished it may be submitted again, or reset.
    void submit();
    bool finished();
    void reset();

    std::shared_ptr<kp::Sequence> sequence() const { return sequence_; }
    vk::Fence fence() const { return sequence_->fence(); }
    bool running() const { return sequence_->isRunning(); }
    size_t size() const { return operations_; }

    // Ticks taken by each dispatch that launched threads. Needs `timestamps` and a finished run.
    std::vector<uint64_t> dispatch_ticks() const;

    std::vector<Event> events;

  private:
    void add_dispatch(const Dispatch& dispatch, const Arguments& arguments, bool auto_barriers);
    void order(std::span<const Operand> operands, const Arguments& arguments,
               const Dispatch* dispatch, bool auto_barriers);
    void shader_barrier();
    bool has_news() const {
        return operations_ > linked_operations_ || events.size() > linked_events_;
    }
    void mark_link();
    void release_leases();
    vk::DescriptorBufferInfo locate(const Operand& operand, const Arguments& arguments) const;
    vk::DescriptorBufferInfo locate_exactly(const Operand& operand, const Arguments& arguments);
    vk::DescriptorSet allocate_set(const Pipeline& pipeline);
    std::string label_in(const std::string& finding) const;

    template <typename Op, typename... Parameters>
    void record(Parameters&&... parameters) {
        sequence_->record(std::shared_ptr<kp::OpBase>(
            std::make_shared<Op>(std::forward<Parameters>(parameters)...)));
        ++operations_;
    }

    const std::shared_ptr<Context> context_;
    std::vector<Commands> commands_;
    std::vector<Buffer> leases_;
    std::set<std::shared_ptr<Slab>> slabs_;
    std::vector<vk::UniqueBuffer> exact_buffers_;
    std::vector<vk::UniqueDescriptorPool> descriptor_pools_;
    size_t pools_opened_ = 0, sets_left_ = 0, descriptors_left_ = 0;
    std::shared_ptr<kp::Sequence> sequence_;
    size_t operations_ = 0, linked_operations_ = 0, linked_events_ = 0;
    std::vector<size_t> dispatch_positions_;
    std::vector<const Dispatch*> dispatches_;
    bool closed_ = false;
    bool only_poison_ = true;  // such a submit is left out of traces, as validation's own
    Uses by_shaders_, by_transfers_;
};

}  // namespace gcops
