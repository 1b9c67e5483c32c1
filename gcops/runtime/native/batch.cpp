#include "batch.hpp"

#include <bit>

namespace gcops {
namespace {

constexpr uint32_t kSetsPerPool = 128;
constexpr uint32_t kDescriptorsPerPool = 1024;

// For the workgroups of an indirect dispatch, whose number only the device knows.
constexpr uint64_t kIndirectShadowWords = 8 << 20;

// Every block has room for whole words, which is how fills and some shaders reach narrow elements.
size_t whole_words(size_t bytes) { return (bytes + 3) / 4 * 4; }

template <typename... Cases>
struct Overloaded : Cases... {
    using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace

Batch::Batch(std::shared_ptr<Context> context, std::shared_ptr<Pool> host_pool, uint32_t timestamps)
    : context_(std::move(context)),
      host_pool_(std::move(host_pool)),
      sequence_(std::make_shared<kp::Sequence>(
          std::make_shared<vk::PhysicalDevice>(context_->adapter.handle),
          std::make_shared<vk::Device>(*context_->device),
          std::make_shared<vk::Queue>(context_->queue), context_->adapter.queue_family,
          timestamps)) {}

void Batch::hold(const Commands& commands, const Arguments& arguments) {
    if (!closed_) commands_.push_back(commands);
    leases_.insert(leases_.end(), arguments.begin(), arguments.end());
}

void Batch::add(const Command& command, const Arguments& arguments, bool auto_barriers) {
    const Overloaded cases{
        [&](const Dispatch& dispatch) { add_dispatch(dispatch, arguments, auto_barriers); },
        [&](const Transfer& transfer) {
            track_hazards(transfer.operands, arguments, nullptr, true);
            const auto source = locate(transfer.operands[0], arguments);
            const auto target = locate(transfer.operands[1], arguments);
            if (!source.buffer || !target.buffer)
                throw Error("ArgumentError", "an image is no tensor");
            record<OpTransfer>(source.buffer, target.buffer,
                               vk::BufferCopy(source.offset, target.offset, source.range));
        },
        [&](const ImageCopy& copy) { add_image_copy(copy, arguments); },
        [&](const Fill& fill) {
            track_hazards(fill.operands, arguments, nullptr, true);
            auto target = locate(fill.operands[0], arguments);
            target.range = whole_words(target.range);
            record<OpFill>(target, fill.word);
        },
        [&](const Barrier& barrier) {
            if (barrier.redundant) {
                events.emplace_back("barrier", "memory_barrier");
            } else {
                shader_barrier(kShaders);
            }
        },
        [](const Flush&) {},
    };
    std::visit(cases, command);
    only_poison_ = only_poison_ && std::holds_alternative<Fill>(command);
}

void Batch::add_dispatch(const Dispatch& dispatch, const Arguments& arguments, bool auto_barriers) {
    if (dispatch.pipeline) {
        track_hazards(dispatch.operands, arguments, &dispatch, auto_barriers);
        const auto launch = [&](const auto& bound) {
            dispatch_positions_.push_back(operations_);
            if (!context_->instance.validating) return record<OpDispatch>(dispatch, bound);
            labels_.push_back(dispatch.label());
            context_->instance.log.attribute([&] { record<OpDispatch>(dispatch, bound); },
                                             [&](const auto&) { return dispatch.label(); });
        };
        if (dispatch.resources) {
            launch(bind_resources(dispatch, arguments));
        } else {
            launch(set_for(dispatch, arguments));
        }
    }
    events.emplace_back("dispatch", dispatch.name);
}

const BoundResources& Batch::bind_resources(const Dispatch& dispatch, const Arguments& arguments) {
    const auto& descriptors = dispatch.pipeline->descriptors;
    std::vector<vk::DescriptorBufferInfo> ranges;
    for (size_t n = 0; n < dispatch.operands.size(); ++n) {
        const bool exactly = context_->instance.validating && n < descriptors.size() &&
                             descriptors[n].type == vk::DescriptorType::eStorageBuffer;
        const Operand& operand = dispatch.operands[n];
        ranges.push_back(exactly ? locate_exactly(operand, arguments) : locate(operand, arguments));
    }
    if (dispatch.shadow) ranges[descriptors.size() - 1] = clear_shadow(dispatch, arguments);
    // The other barriers leave this stage out, which would slow all work on a GPU.
    if (dispatch.is_indirect()) record<OpBarrier>(kShaders | kTransfers, kGroupCounts);
    return resources_.emplace_back(dispatch, arguments, ranges, *host_pool_);
}

void Batch::add_image_copy(const ImageCopy& copy, const Arguments& arguments) {
    track_hazards(copy.operands, arguments, nullptr, true);
    const auto& [source, target] = copy.operands;
    if (const auto& image = target.buffer(arguments).lease->slab->image) {
        record<OpUploadImage>(locate(source, arguments), *image);
    } else {
        record<OpDownloadImage>(*source.buffer(arguments).lease->slab->image,
                                locate(target, arguments));
    }
}

// Transfers get barriers of their own, so that an upload or a poison fill never hides a barrier
// that is missing between two kernels.
void Batch::track_hazards(std::span<const Operand> operands, const Arguments& arguments,
                          const Dispatch* dispatch, bool auto_barriers) {
    std::vector<RangeAccess> uses;
    uses.reserve(operands.size());
    for (size_t n = 0; n < operands.size(); ++n) {
        const Lease& lease = *leases_.emplace_back(operands[n].buffer(arguments)).lease;
        if (operands[n].access == Access::kUntracked) continue;
        const size_t begin = lease.offset + operands[n].offset;
        uses.push_back({lease.slab.get(), begin, begin + operands[n].bytes,
                        operands[n].access != Access::kRead,
                        operands[n].access == Access::kWritePart, dispatch,
                        static_cast<uint32_t>(n)});
    }
    for (const RangeAccess& use : uses) {
        if (by_transfers_.conflict(use)) {
            record<OpBarrier>(kTransfers, kShaders | kTransfers);
            by_transfers_.clear();
        }
        if (!dispatch && by_ordered_shaders_.conflict(use)) {
            record<OpBarrier>(kShaders, kTransfers);
            by_ordered_shaders_.clear();
        }
        const RangeAccess* earlier = by_shaders_.conflict(use);
        if (!earlier) continue;
        if (auto_barriers) {
            shader_barrier(dispatch ? kShaders : kShaders | kTransfers);
        } else if (context_->instance.validating) {
            context_->instance.log.add("gcops-hazard", describe_hazard(*earlier, use));
        }
    }
    for (const RangeAccess& use : uses) (dispatch ? by_shaders_ : by_transfers_).add(use);
}

// All dispatches use one shadow in turn. Its barriers stay out of the trace and of the hazard
// tracking, so a barrier that is missing between two kernels is still reported.
vk::DescriptorBufferInfo Batch::clear_shadow(const Dispatch& dispatch, const Arguments& arguments) {
    const auto& descriptors = dispatch.pipeline->descriptors;
    std::vector<ShadowLayout::Binding> bindings;
    for (size_t n = 0; n < descriptors.size(); ++n) {
        if (descriptors[n].type != vk::DescriptorType::eStorageBuffer) continue;
        const Operand& operand = dispatch.operands[n];
        const auto range = locate(operand, arguments);
        const bool written =
            operand.access == Access::kWrite || operand.access == Access::kWritePart;
        bindings.push_back({operand.buffer(arguments).lease->slab.get(), range.offset,
                            range.offset + range.range, written});
    }
    const auto [x, y, z] = dispatch.groups;
    const uint64_t workgroups =
        dispatch.is_indirect()
            ? kIndirectShadowWords / std::max(dispatch.shadow->workgroup_words, 1u)
            : uint64_t{x} * y * z;
    const size_t binding_bytes = context_->adapter.info.limits.at("binding_bytes");
    const ShadowLayout layout(*dispatch.shadow, bindings, workgroups,
                              std::min(binding_bytes, ShadowLayout::kMaxBytes));
    const size_t bytes = layout.words * sizeof(uint32_t);

    auto slab = context_->shadow.lock();
    if (!slab || slab->bytes() < bytes) {
        context_->shadow = slab = make_fork_safe<Slab>(context_, false, std::bit_ceil(bytes), 1);
    }
    shadows_.insert(slab);
    const vk::DescriptorBufferInfo shadow(*slab->buffer, 0, bytes);
    record<OpBarrier>(kShaders, kTransfers);
    record<OpFill>(shadow, 0u);
    record<OpBarrier>(kTransfers, kTransfers);
    record<OpUpdate>(shadow.buffer, ShadowLayout::kHeaderWord * sizeof(uint32_t), layout.header);
    record<OpBarrier>(kTransfers, kShaders);
    return shadow;
}

// Most leave transfers out, which saves an H200 0.15 us. A transfer then gets one of its own.
void Batch::shader_barrier(Scope after) {
    record<OpBarrier>(kShaders, after);
    by_ordered_shaders_.take(by_shaders_);
    if (after.stages & kTransfers.stages) by_ordered_shaders_.clear();
    events.emplace_back("barrier", "memory_barrier");
}

vk::DescriptorBufferInfo Batch::locate(const Operand& operand, const Arguments& arguments) const {
    const Lease& lease = *operand.buffer(arguments).lease;
    const bool inside = operand.offset + operand.bytes <= whole_words(lease.bytes);
    if (lease.slab->context != context_ || !inside) {
        throw Error("ArgumentError", "a command names memory outside its tensors");
    }
    return {*lease.slab->buffer, lease.offset + operand.offset, operand.bytes};
}

// Binds a VkBuffer that ends with the operand: older validation layers check an access against the
// buffer's size, not against the binding's.
vk::DescriptorBufferInfo Batch::locate_exactly(const Operand& operand, const Arguments& arguments) {
    const auto range = locate(operand, arguments);
    const Slab& slab = *operand.buffer(arguments).lease->slab;
    auto [buffer, offset] = slab.exact_buffer(range.offset, range.offset + range.range);
    return {*exact_buffers_.emplace_back(std::move(buffer)), offset, range.range};
}

// A loop's iterations bind the same ranges, and a new set is most of the cost of a dispatch.
vk::DescriptorSet Batch::set_for(const Dispatch& dispatch, const Arguments& arguments) {
    std::vector<vk::DescriptorBufferInfo> bound;
    bound.reserve(dispatch.operands.size());
    for (const Operand& operand : dispatch.operands) {
        bound.push_back(context_->instance.validating ? locate_exactly(operand, arguments)
                                                      : locate(operand, arguments));
    }
    if (dispatch.shadow) bound.back() = clear_shadow(dispatch, arguments);

    const Pipeline& pipeline = *dispatch.pipeline;
    const auto entry = sets_.try_emplace({&pipeline, std::move(bound)}).first;
    if (entry->second) return entry->second;
    const auto& ranges = entry->first.second;
    const vk::DescriptorSet fresh = allocate_set(pipeline);
    std::vector<vk::WriteDescriptorSet> writes;
    writes.reserve(ranges.size());
    for (size_t n = 0; n < ranges.size(); ++n) {
        writes.emplace_back(fresh, pipeline.descriptors[n].binding, 0, 1,
                            vk::DescriptorType::eStorageBuffer, nullptr, &ranges[n]);
    }
    context_->device->updateDescriptorSets(writes, nullptr);
    return entry->second = fresh;
}

vk::DescriptorSet Batch::allocate_set(const Pipeline& pipeline) {
    if (sets_left_ == 0 || descriptors_left_ < pipeline.descriptors.size()) {
        if (pools_opened_ == descriptor_pools_.size()) {
            const vk::DescriptorPoolSize size(vk::DescriptorType::eStorageBuffer,
                                              kDescriptorsPerPool);
            descriptor_pools_.push_back(
                context_->device->createDescriptorPoolUnique({{}, kSetsPerPool, 1, &size}));
        }
        ++pools_opened_;
        sets_left_ = kSetsPerPool;
        descriptors_left_ = kDescriptorsPerPool;
    }
    --sets_left_;
    descriptors_left_ -= pipeline.descriptors.size();
    const vk::DescriptorSetLayout layout = pipeline.algorithm.setLayouts().front();
    return context_->device
        ->allocateDescriptorSets({*descriptor_pools_[pools_opened_ - 1], 1, &layout})
        .front();
}

// Older layers name a dispatch only by its index in the command buffer.
std::string Batch::label_in(const std::string& message) const {
    constexpr std::string_view kCounter = "Compute Dispatch Index ";
    const size_t found = message.find(kCounter);
    if (found == std::string::npos) return {};
    const size_t index = std::strtoul(message.c_str() + found + kCounter.size(), nullptr, 0);
    return index < labels_.size() ? labels_[index] : std::string();
}

// These barriers leave out the host, which would cost a GPU some 4 us. submit() includes it.
void Batch::defer_submit() {
    if (!has_unflushed_work()) return;
    if (!by_transfers_.empty()) record<OpBarrier>(kTransfers, kShaders | kTransfers);
    record<OpBarrier>(kShaders, kShaders | kTransfers);
    mark_flushed();
}

void Batch::mark_flushed() {
    if (has_unflushed_work() && !only_poison_) events.emplace_back("submit", "submit");
    flushed_operations_ = operations_;
    flushed_events_ = events.size();
    by_shaders_.clear();
    by_ordered_shaders_.clear();
    by_transfers_.clear();
    release_leases();
}

void Batch::submit() {
    mark_flushed();
    if (!closed_) {
        record<OpBarrier>(kShaders | kTransfers, kShaders | kTransfers | kHost);
        flushed_operations_ = operations_;
        closed_ = true;
    }
    context_->instance.log.attribute([&] { sequence_->evalAsync(); },
                                     [&](const auto& text) { return label_in(text); });
}

// Later work runs after the barrier, so device blocks may be reused at once, as long as their slabs
// stay alive. No barrier orders the host's writes, so host blocks stay leased until the batch ends.
void Batch::release_leases() {
    std::erase_if(leases_, [&](const Buffer& buffer) {
        const auto& slab = buffer.lease->slab;
        if (!slab->on_host) slabs_.insert(slab);
        return !slab->on_host;
    });
}

bool Batch::finished() {
    if (!running()) return true;
    if (context_->device->getFenceStatus(fence()) != vk::Result::eSuccess) return false;
    sequence_->evalAwait();
    leases_.clear();
    slabs_.clear();
    return true;
}

void Batch::reset() {
    sequence_->clear();
    for (size_t n = 0; n < pools_opened_; ++n) {
        context_->device->resetDescriptorPool(*descriptor_pools_[n]);
    }
    pools_opened_ = sets_left_ = operations_ = flushed_operations_ = flushed_events_ = 0;
    closed_ = false;
    only_poison_ = true;
    events.clear();
    estimated_seconds = 0;
    sets_.clear();
    by_shaders_.clear();
    by_ordered_shaders_.clear();
    by_transfers_.clear();
    dispatch_positions_.clear();
    labels_.clear();
    exact_buffers_.clear();
    resources_.clear();
    shadows_.clear();
    leases_.clear();
    commands_.clear();
}

std::vector<uint64_t> Batch::dispatch_ticks(uint32_t bits) const {
    const uint64_t mask = ~uint64_t{0} >> (64 - bits);
    const auto stamps = sequence_->getTimestamps();
    std::vector<uint64_t> ticks;
    for (size_t position : dispatch_positions_) {
        ticks.push_back((stamps[position + 1] - stamps[position]) & mask);
    }
    return ticks;
}

}  // namespace gcops
