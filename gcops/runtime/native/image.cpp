#include "image.hpp"

#include <fmt/format.h>

#include "errors.hpp"

namespace gcops {
namespace {

vk::ImageType image_type(vk::ImageViewType view_type) {
    using View = vk::ImageViewType;
    if (view_type == View::e1D || view_type == View::e1DArray) return vk::ImageType::e1D;
    return view_type == View::e3D ? vk::ImageType::e3D : vk::ImageType::e2D;
}

// Which kernels will get the image is not known yet, so it has every use that its format allows.
vk::ImageUsageFlags usage_of(vk::PhysicalDevice adapter, vk::Format format) {
    using Feature = vk::FormatFeatureFlagBits;
    using Usage = vk::ImageUsageFlagBits;
    const auto features = adapter.getFormatProperties(format).optimalTilingFeatures;
    vk::ImageUsageFlags usage = Usage::eTransferSrc | Usage::eTransferDst;
    if (features & Feature::eSampledImage) usage |= Usage::eSampled;
    if (features & Feature::eStorageImage) usage |= Usage::eStorage;
    return usage;
}

void check_supported(vk::PhysicalDevice adapter, const vk::ImageCreateInfo& image) {
    vk::ImageFormatProperties most;
    const vk::Result result = adapter.getImageFormatProperties(
        image.format, image.imageType, image.tiling, image.usage, image.flags, &most);
    if (result != vk::Result::eSuccess) {
        throw Error("UnsupportedError", fmt::format("Image: this device has no such images of {}",
                                                    vk::to_string(image.format)));
    }
    const vk::Extent3D size = image.extent, limit = most.maxExtent;
    if (size.width > limit.width || size.height > limit.height || size.depth > limit.depth ||
        image.arrayLayers > most.maxArrayLayers) {
        throw Error("LimitError",
                    fmt::format("Image: {}x{}x{} texels in {} layer(s) pass this device's limit of "
                                "{}x{}x{} in {}",
                                size.width, size.height, size.depth, image.arrayLayers, limit.width,
                                limit.height, limit.depth, most.maxArrayLayers));
    }
}

vk::UniqueImage create_image(const Context& context, const ImageDescription& description) {
    // The shader decides whether bytes are integers or normalized floats.
    vk::ImageCreateFlags flags = vk::ImageCreateFlagBits::eMutableFormat;
    if (description.view_type == vk::ImageViewType::eCube) {
        flags |= vk::ImageCreateFlagBits::eCubeCompatible;
    }
    const vk::ImageCreateInfo image(flags, image_type(description.view_type), description.format,
                                    description.extent, 1, description.layers,
                                    vk::SampleCountFlagBits::e1, vk::ImageTiling::eOptimal,
                                    usage_of(context.adapter.handle, description.format));
    check_supported(context.adapter.handle, image);
    return context.device->createImageUnique(image);
}

}  // namespace

Image::Image(const Context& context, const ImageDescription& description)
    : description(description), handle(create_image(context, description)) {}

vk::ImageView Image::view(vk::Format format, vk::ImageUsageFlagBits usage) {
    vk::UniqueImageView& view = views_[{format, usage}];
    if (!view) {
        // Or the view's format would have to allow all the uses of the image.
        const vk::ImageViewUsageCreateInfo only(usage);
        view = handle.getOwner().createImageViewUnique(
            vk::ImageViewCreateInfo({}, *handle, description.view_type, format, {}, whole())
                .setPNext(&only));
    }
    return *view;
}

vk::ImageSubresourceRange Image::whole() const {
    return {vk::ImageAspectFlagBits::eColor, 0, 1, 0, description.layers};
}

vk::BufferImageCopy Image::copy_of_whole(vk::DeviceSize buffer_offset) const {
    const vk::ImageSubresourceLayers layers(vk::ImageAspectFlagBits::eColor, 0, 0,
                                            description.layers);
    return {buffer_offset, 0, 0, layers, {}, description.extent};
}

}  // namespace gcops
