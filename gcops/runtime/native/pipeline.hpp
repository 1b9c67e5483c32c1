// One shader with one set of specialization constants, as a kp::Algorithm.
#pragma once

#include <kompute/Algorithm.hpp>

#include "context.hpp"

namespace gcops {

struct Pipeline {
    // `constants` maps each ID to its bytes. A `subgroup_size` of 0 leaves that to the driver.
    Pipeline(std::shared_ptr<Context> owner, const std::vector<uint32_t>& spirv,
             const std::string& entry_point, std::vector<uint32_t> binding_numbers,
             const std::map<uint32_t, std::string>& constants, uint32_t push_bytes,
             uint32_t subgroup_size, uint64_t shader_id, bool capture_statistics)
        : context(std::move(owner)),
          bindings(std::move(binding_numbers)),
          push_bytes(push_bytes),
          shader_id(shader_id),
          algorithm(std::make_shared<vk::Device>(*context->device)) {
        kp::Algorithm::Interface shader{
            .bindings = bindings, .pushBytes = push_bytes, .cache = *context->pipeline_cache};
        for (const auto& [id, bytes] : constants) {
            shader.constants.emplace_back(id, shader.constantData.size(), bytes.size());
            shader.constantData.insert(shader.constantData.end(), bytes.begin(), bytes.end());
        }
        shader.stage.pName = entry_point.c_str();
        const vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo required(subgroup_size);
        if (subgroup_size) {
            shader.stage.flags = vk::PipelineShaderStageCreateFlagBits::eRequireFullSubgroups;
            if (context->adapter.has_subgroup_sizes()) shader.stage.pNext = &required;
        }
        if (capture_statistics) {  // some drivers keep none for a pipeline that they had cached
            shader.flags = vk::PipelineCreateFlagBits::eCaptureStatisticsKHR;
            shader.cache = nullptr;
        }
        algorithm.build(spirv, shader);
    }

    const std::shared_ptr<Context> context;
    const std::vector<uint32_t> bindings;
    const uint32_t push_bytes;
    const uint64_t shader_id;  // lets Python find the shader that a validation message is about
    kp::Algorithm algorithm;
};

}  // namespace gcops
