// The Kompute operations through which every command reaches a command buffer.
#pragma once

#include <kompute/operations/OpBase.hpp>

#include "commands.hpp"

namespace gcops {

struct Operation : kp::OpBase {
    void preEval(const vk::CommandBuffer&) final {}
    void postEval(const vk::CommandBuffer&) final {}
};

struct OpDispatch : Operation {
    OpDispatch(const Dispatch& dispatch, vk::DescriptorSet set) : dispatch(dispatch), set(set) {}

    void record(const vk::CommandBuffer& commands) override {
        Pipeline& pipeline = *dispatch.pipeline;
        const Instance& instance = pipeline.context->instance;
        kp::Algorithm& algorithm = pipeline.algorithm;
        if (instance.validating) instance.begin_label(commands, dispatch.label());
        algorithm.setWorkgroup(dispatch.groups);
        if (dispatch.has_base()) {
            algorithm.recordBindCore(commands, pipeline.with_base(), set, dispatch.push.data());
            algorithm.recordDispatch(commands, dispatch.base);
        } else {
            algorithm.recordBindCore(commands, algorithm.pipeline(), set, dispatch.push.data());
            algorithm.recordDispatch(commands);
        }
        if (instance.validating) instance.end_label(commands);
    }

    const Dispatch& dispatch;
    const vk::DescriptorSet set;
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
