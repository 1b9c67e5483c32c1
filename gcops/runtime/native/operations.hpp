// The Kompute operations through which every command reaches a command buffer.
#pragma once

#include <kompute/operations/OpBase.hpp>

#include "resources.hpp"

namespace gcops {

struct Operation : kp::OpBase {
    void preEval(const vk::CommandBuffer&) final {}
    void postEval(const vk::CommandBuffer&) final {}
};

struct OpDispatch : Operation {
    OpDispatch(const Dispatch& dispatch, vk::DescriptorSet set) : dispatch(dispatch), set(set) {}
    OpDispatch(const Dispatch& dispatch, const BoundResources& bound)
        : dispatch(dispatch), bound(&bound) {}

    void record(const vk::CommandBuffer& commands) override {
        Pipeline& pipeline = *dispatch.pipeline;
        const Instance& instance = pipeline.context->instance;
        kp::Algorithm& algorithm = pipeline.algorithm;
        if (instance.validating) instance.begin_label(commands, dispatch.label());
        algorithm.setWorkgroup(dispatch.groups);
        const vk::Pipeline handle =
            dispatch.has_base() ? pipeline.with_base() : algorithm.pipeline();
        if (bound) {
            algorithm.recordBindCore(commands, handle, bound->sets, bound->push.data());
        } else {
            algorithm.recordBindCore(commands, handle, set, dispatch.push.data());
        }
        if (bound && bound->group_counts) {
            algorithm.recordDispatch(commands, *bound->group_counts);
        } else if (dispatch.has_base()) {
            algorithm.recordDispatch(commands, dispatch.base);
        } else {
            algorithm.recordDispatch(commands);
        }
        if (instance.validating) instance.end_label(commands);
    }

    const Dispatch& dispatch;
    const vk::DescriptorSet set;
    const BoundResources* const bound = nullptr;  // in place of `set`
};

struct OpTransfer : Operation {
    OpTransfer(vk::Buffer source, vk::Buffer target, vk::BufferCopy region)
        : source(source), target(target), region(region) {}

    void record(const vk::CommandBuffer& commands) override {
        commands.copyBuffer(source, target, region);
    }

    const vk::Buffer source, target;
    const vk::BufferCopy region;
};

// An image is uploaded once, when it is made, and that gives it its layout.
struct OpUploadImage : Operation {
    OpUploadImage(vk::DescriptorBufferInfo source, const Image& image)
        : source(source), image(image) {}

    void record(const vk::CommandBuffer& commands) override {
        const auto general = vk::ImageLayout::eGeneral;
        const vk::ImageMemoryBarrier transition(
            {}, vk::AccessFlagBits::eTransferWrite, vk::ImageLayout::eUndefined, general,
            VK_QUEUE_FAMILY_IGNORED, VK_QUEUE_FAMILY_IGNORED, *image.handle, image.whole());
        commands.pipelineBarrier(vk::PipelineStageFlagBits::eTopOfPipe,
                                 vk::PipelineStageFlagBits::eTransfer, {}, nullptr, nullptr,
                                 transition);
        commands.copyBufferToImage(source.buffer, *image.handle, general,
                                   image.copy_of_whole(source.offset));
    }

    const vk::DescriptorBufferInfo source;
    const Image& image;
};

struct OpDownloadImage : Operation {
    OpDownloadImage(const Image& image, vk::DescriptorBufferInfo target)
        : image(image), target(target) {}

    void record(const vk::CommandBuffer& commands) override {
        commands.copyImageToBuffer(*image.handle, vk::ImageLayout::eGeneral, target.buffer,
                                   image.copy_of_whole(target.offset));
    }

    const Image& image;
    const vk::DescriptorBufferInfo target;
};

struct OpFill : Operation {
    OpFill(vk::DescriptorBufferInfo target, uint32_t word) : target(target), word(word) {}

    void record(const vk::CommandBuffer& commands) override {
        commands.fillBuffer(target.buffer, target.offset, target.range, word);
    }

    const vk::DescriptorBufferInfo target;
    const uint32_t word;
};

// Writes a few words, which travel in the command buffer.
struct OpUpdate : Operation {
    OpUpdate(vk::Buffer target, vk::DeviceSize offset, std::vector<uint32_t> words)
        : target(target), offset(offset), words(std::move(words)) {}

    void record(const vk::CommandBuffer& commands) override {
        commands.updateBuffer<uint32_t>(target, offset, words);
    }

    const vk::Buffer target;
    const vk::DeviceSize offset;
    const std::vector<uint32_t> words;
};

struct Scope {
    Scope operator|(Scope other) const {
        return {stages | other.stages, reads | other.reads, writes | other.writes};
    }

    vk::PipelineStageFlags stages;
    vk::AccessFlags reads, writes;
};

inline constexpr Scope kShaders{vk::PipelineStageFlagBits::eComputeShader,
                                vk::AccessFlagBits::eShaderRead, vk::AccessFlagBits::eShaderWrite};
inline constexpr Scope kTransfers{vk::PipelineStageFlagBits::eTransfer,
                                  vk::AccessFlagBits::eTransferRead,
                                  vk::AccessFlagBits::eTransferWrite};
inline constexpr Scope kGroupCounts{
    vk::PipelineStageFlagBits::eDrawIndirect, vk::AccessFlagBits::eIndirectCommandRead, {}};
inline constexpr Scope kHost{vk::PipelineStageFlagBits::eHost, vk::AccessFlagBits::eHostRead, {}};

struct OpBarrier : Operation {
    OpBarrier(Scope before, Scope after) : before(before), after(after) {}

    void record(const vk::CommandBuffer& commands) override {
        const vk::MemoryBarrier barrier(before.writes, after.reads | after.writes);
        commands.pipelineBarrier(before.stages, after.stages, {}, barrier, nullptr, nullptr);
    }

    const Scope before, after;
};

}  // namespace gcops
