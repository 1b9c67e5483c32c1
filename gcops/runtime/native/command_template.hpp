// Commands with holes for sizes and with loops, from which one shape's flat list is made quickly.
#pragma once

#include <cstring>
#include <unordered_map>

#include "commands.hpp"

namespace gcops {

enum class Field { kPush, kOffset, kBytes, kGroups, kFlops };

// Sets one field of a command to one of the values that `instantiate` is given.
struct Patch {
    uint32_t command;
    Field field;
    uint32_t index;  // the byte in the push constants, the operand, or the grid's axis
    uint32_t value;
};

// Commands `first` up to `end` are repeated. Loops are listed in the order of their first commands,
// an outer one before those in it.
struct Loop {
    uint32_t first, end;
    uint32_t count;  // among the values
};

// The push constant at this byte of this command gets the innermost loop's iteration.
using IterationPatches = std::unordered_map<uint32_t, uint32_t>;

class CommandTemplate {
  public:
    CommandTemplate(std::vector<Command> commands, std::vector<Patch> patches,
                    std::vector<Loop> loops, IterationPatches iteration_patches)
        : commands_(std::move(commands)),
          patches_(std::move(patches)),
          loops_(std::move(loops)),
          iteration_patches_(std::move(iteration_patches)) {}

    Commands instantiate(const std::vector<int64_t>& values) const {
        std::vector<Command> patched = commands_;
        for (const Patch& patch : patches_) {
            apply(patch, values.at(patch.value), patched.at(patch.command));
        }
        if (loops_.empty()) return Commands(std::move(patched));
        std::vector<Command> unrolled;
        unroll(patched, values, 0, static_cast<uint32_t>(patched.size()), 0, 0, unrolled);
        return Commands(std::move(unrolled));
    }

  private:
    static void set_push(Dispatch& dispatch, uint32_t byte, uint32_t word) {
        if (byte + sizeof word > dispatch.push.size()) throw std::out_of_range("push constant");
        std::memcpy(dispatch.push.data() + byte, &word, sizeof word);
    }

    static void apply(const Patch& patch, int64_t value, Command& command) {
        const auto word = static_cast<uint32_t>(value);
        if (patch.field == Field::kPush) {
            set_push(std::get<Dispatch>(command), patch.index, word);
        } else if (patch.field == Field::kGroups) {
            std::get<Dispatch>(command).groups.at(patch.index) = word;
        } else if (patch.field == Field::kFlops) {
            std::get<Dispatch>(command).work.flops = static_cast<double>(value);
        } else {
            auto* dispatch = std::get_if<Dispatch>(&command);
            Operand& operand = dispatch ? dispatch->operands.at(patch.index)
                                        : std::get<Transfer>(command).operands.at(patch.index);
            (patch.field == Field::kOffset ? operand.offset : operand.bytes) =
                static_cast<size_t>(value);
        }
    }

    // Appends commands `first` up to `end`. `loop` is the first loop that may lie among them.
    void unroll(const std::vector<Command>& commands, const std::vector<int64_t>& values,
                uint32_t first, uint32_t end, size_t loop, uint32_t iteration,
                std::vector<Command>& unrolled) const {
        for (uint32_t n = first; n < end;) {
            while (loop < loops_.size() && loops_[loop].first < n) ++loop;
            if (loop < loops_.size() && loops_[loop].first == n) {
                const Loop& inner = loops_[loop++];
                for (int64_t i = 0; i < values.at(inner.count); ++i) {
                    unroll(commands, values, n, inner.end, loop, static_cast<uint32_t>(i),
                           unrolled);
                }
                n = inner.end;
                continue;
            }
            unrolled.push_back(commands[n]);
            if (const auto patch = iteration_patches_.find(n); patch != iteration_patches_.end()) {
                set_push(std::get<Dispatch>(unrolled.back()), patch->second, iteration);
            }
            ++n;
        }
    }

    const std::vector<Command> commands_;
    const std::vector<Patch> patches_;
    const std::vector<Loop> loops_;
    const IterationPatches iteration_patches_;
};

}  // namespace gcops
