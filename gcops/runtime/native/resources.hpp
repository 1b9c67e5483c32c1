// Binds a dispatch that has more than storage buffers in set 0, as only users' kernels do.
#pragma once

#include "commands.hpp"

namespace gcops {

// What is recorded for such a dispatch, and the objects which that uses. Its batch keeps it.
class BoundResources {
  public:
    // `ranges` are where the operands lie, for those that are buffers.
    BoundResources(const Dispatch& dispatch, const Arguments& arguments,
                   std::span<const vk::DescriptorBufferInfo> ranges, Pool& host_pool);

    std::vector<vk::DescriptorSet> sets;
    std::string push;
    std::optional<vk::DescriptorBufferInfo> group_counts;  // of an indirect dispatch

  private:
    void allocate_sets(const Pipeline& pipeline);
    void write_descriptor(const Pipeline::Descriptor& place, const DescriptorValue& value,
                          const Slab& slab, const vk::DescriptorBufferInfo& range);
    vk::DescriptorBufferInfo copy_to_host(const std::string& block, Pool& host_pool);
    vk::BufferView texel_view(const vk::DescriptorBufferInfo& range, vk::Format format);
    vk::DeviceAddress address_of(const Slab& slab, const vk::DescriptorBufferInfo& range);

    Context& context_;
    vk::UniqueDescriptorPool pool_;
    std::vector<Buffer> uniform_blocks_;
    std::vector<vk::UniqueBufferView> texel_views_;
    std::vector<vk::UniqueBuffer> exact_buffers_;
};

}  // namespace gcops
