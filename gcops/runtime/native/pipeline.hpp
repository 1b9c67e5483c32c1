// One shader with one set of specialization constants, as a kp::Algorithm.
#pragma once

#include <kompute/Algorithm.hpp>
#include <mutex>

#include "context.hpp"

namespace gcops {

// DIVIDED_WIDTH in shaders/include/grid.glsl.
inline constexpr uint32_t kDividedWidthId = 97;
inline constexpr uint32_t kDividedWidth = 1 << 14;

class Pipeline {
  public:
    struct Descriptor {
        uint32_t set, binding;
        uint32_t element;  // of an array
        vk::DescriptorType type;
    };

    // `descriptors` are in order, and `constants` maps each ID to its bytes.
    // A `subgroup_size` of 0 leaves that to the driver.
    Pipeline(std::shared_ptr<Context> owner, const std::vector<uint32_t>& spirv,
             const std::string& entry_point, std::vector<Descriptor> descriptors,
             const std::map<uint32_t, std::string>& constants, uint32_t push_bytes,
             uint32_t subgroup_size, uint64_t shader_id, bool capture_statistics)
        : context(std::move(owner)),
          descriptors(std::move(descriptors)),
          push_bytes(push_bytes),
          shader_id(shader_id),
          algorithm(std::make_shared<vk::Device>(*context->device)),
          entry_point_(entry_point),
          required_size_(subgroup_size) {
        kp::Algorithm::Interface shader{
            .sets = set_layouts(), .pushBytes = push_bytes, .cache = *context->pipeline_cache};
        for (const auto& [id, bytes] : constants) specialize(shader, id, bytes);
        shader.stage.pName = entry_point_.c_str();
        if (subgroup_size) {
            shader.stage.flags = vk::PipelineShaderStageCreateFlagBits::eRequireFullSubgroups;
            if (context->adapter.has_subgroup_sizes()) shader.stage.pNext = &required_size_;
        }
        if (capture_statistics) {  // some drivers keep none for a pipeline that they had cached
            shader.flags = vk::PipelineCreateFlagBits::eCaptureStatisticsKHR;
            shader.cache = nullptr;
        }
        algorithm.build(spirv, shader);
        shader_ = std::move(shader);
    }

    // The pipeline for a dispatch with a base, whose flag may change the code. It is built on
    // first use, so that work which is never divided pays nothing. Needs no GIL.
    // It differs in a constant too: NVIDIA's driver ignores the base if only the flag differs.
    vk::Pipeline with_base() {
        const std::lock_guard lock(building_);
        if (!with_base_) {
            kp::Algorithm::Interface divided = shader_;
            divided.flags |= vk::PipelineCreateFlagBits::eDispatchBase;
            const auto* width = reinterpret_cast<const char*>(&kDividedWidth);
            specialize(divided, kDividedWidthId, {width, sizeof kDividedWidth});
            with_base_ = algorithm.createPipeline(divided);
        }
        return *with_base_;
    }

    const std::shared_ptr<Context> context;
    const std::vector<Descriptor> descriptors;
    const uint32_t push_bytes;
    const uint64_t shader_id;  // lets Python find the shader that a validation message is about
    kp::Algorithm algorithm;

  private:
    static void specialize(kp::Algorithm::Interface& shader, uint32_t id, std::string_view bytes) {
        shader.constants.emplace_back(id, shader.constantData.size(), bytes.size());
        shader.constantData.insert(shader.constantData.end(), bytes.begin(), bytes.end());
    }

    // There is always a set 0, and a set that the shader skips is empty.
    std::vector<std::vector<vk::DescriptorSetLayoutBinding>> set_layouts() const {
        std::vector<std::vector<vk::DescriptorSetLayoutBinding>> sets(
            descriptors.empty() ? 1 : descriptors.back().set + 1);
        for (const auto& [set, binding, element, type] : descriptors) {
            if (element == 0) {
                sets.at(set).emplace_back(binding, type, 1, vk::ShaderStageFlagBits::eCompute);
            } else {
                ++sets.at(set).back().descriptorCount;
            }
        }
        return sets;
    }

    const std::string entry_point_;
    const vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo required_size_;
    kp::Algorithm::Interface shader_;  // points to the two above
    std::mutex building_;
    vk::UniquePipeline with_base_;
};

}  // namespace gcops
