// Work for a device as plain values: made once per operator and shape, then run on any buffers.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <variant>

#include "errors.hpp"
#include "memory.hpp"
#include "pipeline.hpp"
#include "shadow.hpp"

namespace gcops {

using Arguments = std::vector<Buffer>;

// Two kWritePart operands may overlap in range but write disjoint elements, so need no barrier.
enum class Access { kRead, kWrite, kWritePart, kUntracked };

// The word in which a shader reports a fault, such as a bad index. Each thread has its own, which
// the scheduler passes as the last argument. The sanitizer's reports follow it in the same buffer.
struct FaultWord {};

// As in shaders/include/sanitizer/reports.glsl.
inline constexpr size_t kReportBytes = 256 << 10;
inline constexpr size_t kReportCounters = 2;  // of what it holds; they follow the fault word

// Bytes of a fixed buffer, of the argument with this index, or of the fault word.
struct Operand {
    const Buffer& buffer(const Arguments& arguments) const {
        if (is_fault_word()) return arguments.back();
        const auto* index = std::get_if<uint32_t>(&source);
        return index ? arguments.at(*index) : std::get<Buffer>(source);
    }

    bool is_fault_word() const { return std::holds_alternative<FaultWord>(source); }

    std::variant<uint32_t, Buffer, FaultWord> source;
    size_t offset, bytes;
    Access access;
};

// With its operands' bytes, what a dispatch's time is estimated from.
struct Work {
    double flops = 0;
    double flop_cost = 1;  // over a float32 operation's
    uint32_t group_threads = 0;
    bool divisible = false;  // its workgroups may run in several dispatches
    double share = 1;        // of the flops and the bytes, in a piece of a divided dispatch
};

// What a descriptor holds besides its operand's memory.
struct DescriptorValue {
    vk::Format format;  // in which an image or a texel buffer is seen
    std::optional<SamplerState> sampler;
    std::string uniforms;  // a uniform block's bytes
};

// Where an operand's device address goes.
struct AddressField {
    std::optional<uint32_t> block;  // the descriptor of a uniform block, or the push constants
    uint32_t byte;
};

// What a dispatch has beyond storage buffers in set 0.
struct Resources {
    std::vector<DescriptorValue> descriptors;
    std::vector<AddressField> addresses;
    bool indirect;
};

// Its operands are one for each descriptor, then one for each address, then any group counts.
// A sampler or a uniform block has no memory of the caller's, so its operand is a dummy.
struct Dispatch {
    // Names this dispatch, and the thread that records it, for runtime/validation/messages.py.
    std::string label() const {
        return fmt::format("<{}#{}@{}>", name, pipeline->shader_id, current_thread());
    }

    // Whether it is a piece of a divided dispatch, and not the first.
    bool has_base() const { return base != kp::Workgroup{}; }

    bool is_indirect() const { return resources && resources->indirect; }

    // As runtime/validation/messages.py reads it.
    std::string operand_name(size_t operand) const {
        if (operand < pipeline->descriptors.size()) {
            const auto& descriptor = pipeline->descriptors[operand];
            return fmt::format("set {}, binding {}", descriptor.set, descriptor.binding);
        }
        const bool is_last = operand + 1 == operands.size();
        return is_last && is_indirect() ? "its group counts" : "a device address";
    }

    std::string name;
    std::shared_ptr<Pipeline> pipeline;  // null when there are no threads to launch
    std::vector<Operand> operands;
    std::string push;
    kp::Workgroup groups;
    Work work;
    std::optional<ShadowNeeds> shadow;           // under the sanitizer; it is the last descriptor
    std::shared_ptr<const Resources> resources;  // null for gcops's own shaders
    kp::Workgroup base{};                        // the first workgroup's ID
};

struct Transfer {
    std::array<Operand, 2> operands;  // source, target
};

// Between a buffer and the whole of an image, in either direction.
struct ImageCopy : Transfer {};

struct Fill {
    std::array<Operand, 1> operands;
    uint32_t word;
};

struct Barrier {
    bool redundant = false;  // it guards no hazard, so it is traced but not recorded
};
struct Flush {};

using Command = std::variant<Dispatch, Transfer, ImageCopy, Fill, Barrier, Flush>;

inline bool binds_fault_word(const Command& command) {
    const auto* dispatch = std::get_if<Dispatch>(&command);
    return dispatch && std::ranges::any_of(dispatch->operands, &Operand::is_fault_word);
}

struct Commands {
    explicit Commands(std::vector<Command> commands)
        : list(std::make_shared<std::vector<Command>>(std::move(commands))),
          can_fault(std::ranges::any_of(*list, binds_fault_word)) {}

    std::shared_ptr<const std::vector<Command>> list;
    bool can_fault;
};

// The same commands, fixed to these buffers. The fault word is left to the thread that runs them.
inline std::vector<Command> bound(const Commands& commands, const Arguments& arguments) {
    std::vector<Command> fixed = *commands.list;
    for (Command& command : fixed) {
        std::visit(
            [&](auto& alternative) {
                if constexpr (requires { alternative.operands; }) {
                    for (Operand& operand : alternative.operands) {
                        if (!operand.is_fault_word())
                            operand.source = Buffer(operand.buffer(arguments));
                    }
                }
            },
            command);
    }
    return fixed;
}

}  // namespace gcops
