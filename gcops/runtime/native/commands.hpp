// Work for a device as plain values: made once per operator and shape, then run on any buffers.
#pragma once

#include <span>
#include <variant>

#include "errors.hpp"
#include "memory.hpp"
#include "pipeline.hpp"

namespace gcops {

using Arguments = std::vector<Buffer>;

// Two kWritePart operands may overlap in range but write disjoint elements, so need no barrier.
enum class Access { kRead, kWrite, kWritePart, kUntracked };

// Bytes of a fixed buffer, or of the argument with this index.
struct Operand {
    const Buffer& buffer(const Arguments& arguments) const {
        const auto* index = std::get_if<uint32_t>(&source);
        return index ? arguments.at(*index) : std::get<Buffer>(source);
    }

    std::variant<uint32_t, Buffer> source;
    size_t offset, bytes;
    Access access;
};

struct Dispatch {
    // Names this dispatch in validation messages. runtime/validation/messages.py parses it.
    std::string label() const { return fmt::format("<{}#{}>", name, pipeline->shader_id); }

    std::string name;
    std::shared_ptr<Pipeline> pipeline;  // null when there are no threads to launch
    std::vector<Operand> operands;       // one for each of the pipeline's bindings
    std::string push;
    kp::Workgroup groups;
};

struct Transfer {
    std::array<Operand, 2> operands;  // source, target
};

struct Fill {
    std::array<Operand, 1> operands;
    uint32_t word;
};

struct Barrier {
    bool idle = false;  // it follows a dispatch of no threads and orders nothing, so is only traced
};
struct Flush {};

using Command = std::variant<Dispatch, Transfer, Fill, Barrier, Flush>;

struct Commands {
    std::shared_ptr<const std::vector<Command>> list;
};

// The same commands, fixed to these buffers.
inline std::vector<Command> bound(const Commands& commands, const Arguments& arguments) {
    std::vector<Command> fixed = *commands.list;
    for (Command& command : fixed) {
        std::visit(
            [&](auto& alternative) {
                if constexpr (requires { alternative.operands; }) {
                    for (Operand& operand : alternative.operands) {
                        operand.source = Buffer(operand.buffer(arguments));
                    }
                }
            },
            command);
    }
    return fixed;
}

}  // namespace gcops
