// One command buffer: a kp::Sequence, with the descriptor sets and memory that its commands use.
#pragma once

#include <kompute/Sequence.hpp>
#include <map>

#include "hazards.hpp"
#include "operations.hpp"

namespace gcops {

// What gc.trace() reports: a kind and a name.
using Event = std::pair<const char*, std::string_view>;

class Batch {
  public:
    Batch(std::shared_ptr<Context> context, std::shared_ptr<Pool> host_pool,
          uint32_t timestamps = 0);

    // Keeps commands and their buffers alive for as long as the device may use them.
    void hold(const Commands& commands, const Arguments& arguments);

    // Records a command that hold() was given, and keeps its arguments alive. With `auto_barriers`,
    // any barrier that it needs goes first.
    void add(const Command& command, const Arguments& arguments, bool auto_barriers);

    // Records a full barrier in place of a submit, so that more work can join this command buffer.
    void defer_submit();
    bool has_deferred_submit() const { return flushed_operations_ > 0; }

    // The first submit closes the batch. Once finished it may be submitted again, or reset.
    void submit();
    bool finished();
    void reset();

    std::shared_ptr<kp::Sequence> sequence() const { return sequence_; }
    vk::Fence fence() const { return sequence_->fence(); }
    bool running() const { return sequence_->isRunning(); }
    size_t size() const { return operations_; }

    // Ticks taken by each dispatch that launched threads, on a counter that wraps after `bits`.
    // Needs `timestamps` and a finished run.
    std::vector<uint64_t> dispatch_ticks(uint32_t bits) const;

    std::vector<Event> events;
    double estimated_seconds = 0;

  private:
    void add_dispatch(const Dispatch& dispatch, const Arguments& arguments, bool auto_barriers);
    const BoundResources& bind_resources(const Dispatch& dispatch, const Arguments& arguments);
    void add_image_copy(const ImageCopy& copy, const Arguments& arguments);
    void track_hazards(std::span<const Operand> operands, const Arguments& arguments,
                       const Dispatch* dispatch, bool auto_barriers);
    void shader_barrier(Scope after);
    vk::DescriptorBufferInfo clear_shadow(const Dispatch& dispatch, const Arguments& arguments);
    bool has_unflushed_work() const {
        return operations_ > flushed_operations_ || events.size() > flushed_events_;
    }
    void mark_flushed();
    void release_leases();
    vk::DescriptorBufferInfo locate(const Operand& operand, const Arguments& arguments) const;
    vk::DescriptorBufferInfo locate_exactly(const Operand& operand, const Arguments& arguments);
    vk::DescriptorSet set_for(const Dispatch& dispatch, const Arguments& arguments);
    vk::DescriptorSet allocate_set(const Pipeline& pipeline);
    std::string label_in(const std::string& message) const;

    template <typename Op, typename... Parameters>
    void record(Parameters&&... parameters) {
        sequence_->record(std::shared_ptr<kp::OpBase>(
            std::make_shared<Op>(std::forward<Parameters>(parameters)...)));
        ++operations_;
    }

    const std::shared_ptr<Context> context_;
    const std::shared_ptr<Pool> host_pool_;
    std::vector<Commands> commands_;
    std::vector<Buffer> leases_;
    std::set<std::shared_ptr<Slab>> slabs_;
    std::set<std::shared_ptr<Slab>> shadows_;
    std::vector<vk::UniqueBuffer> exact_buffers_;
    std::list<BoundResources> resources_;
    std::vector<vk::UniqueDescriptorPool> descriptor_pools_;
    using Bindings = std::pair<const Pipeline*, std::vector<vk::DescriptorBufferInfo>>;
    std::map<Bindings, vk::DescriptorSet> sets_;
    size_t pools_opened_ = 0, sets_left_ = 0, descriptors_left_ = 0;
    std::shared_ptr<kp::Sequence> sequence_;
    size_t operations_ = 0, flushed_operations_ = 0, flushed_events_ = 0;
    std::vector<size_t> dispatch_positions_;
    std::vector<std::string> labels_;  // of each dispatch, under validation
    bool closed_ = false;
    bool only_poison_ = true;  // traces leave out a submit of nothing but validation's poison fills
    HazardTracker by_shaders_, by_transfers_;
    HazardTracker by_ordered_shaders_;  // which later shaders wait for, but transfers don't yet
};

}  // namespace gcops
