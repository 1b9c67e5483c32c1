// A VkImage with one mip level, which stays in the general layout, and its views.
#pragma once

#include <map>

#include "context.hpp"

namespace gcops {

struct ImageDescription {
    vk::ImageViewType view_type;
    vk::Format format;
    vk::Extent3D extent;
    uint32_t layers;
    size_t bytes;  // of its texels, packed tightly
};

class Image {
  public:
    Image(const Context& context, const ImageDescription& description);

    // `format` may differ from the image's own, if its texels have the same size.
    vk::ImageView view(vk::Format format, vk::ImageUsageFlagBits usage);

    vk::ImageSubresourceRange whole() const;
    vk::BufferImageCopy copy_of_whole(vk::DeviceSize buffer_offset) const;

    const ImageDescription description;
    const vk::UniqueImage handle;

  private:
    std::map<std::pair<vk::Format, vk::ImageUsageFlagBits>, vk::UniqueImageView> views_;
};

}  // namespace gcops
