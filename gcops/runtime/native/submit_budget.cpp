#include "submit_budget.hpp"

#include <cmath>
#include <utility>

namespace gcops {
namespace {

// Stands for the work that nobody counts: a thread's index arithmetic and element-wise functions.
constexpr double kFlopsPerThread = 256;

// These keep every piece of a dispatch within the grid that Vulkan guarantees.
constexpr uint64_t kMaxPieceGroups = 1 << 15;
constexpr uint64_t kMaxPieces = 1 << 14;
constexpr uint64_t kMaxDividedGroups = kMaxPieces * kMaxPieceGroups;

constexpr uint64_t kWordBytes = 4;

uint64_t ceil_div(uint64_t count, uint64_t divisor) { return (count + divisor - 1) / divisor; }

uint64_t group_count(const Dispatch& dispatch) {
    return uint64_t{dispatch.groups[0]} * dispatch.groups[1] * dispatch.groups[2];
}

double seconds_of(const Dispatch& dispatch, const Speed& speed) {
    double bytes = 0;
    for (const Operand& operand : dispatch.operands) bytes += static_cast<double>(operand.bytes);
    const Work& work = dispatch.work;
    const double threads = static_cast<double>(group_count(dispatch)) * work.group_threads;
    const double flops = work.share * work.flops + threads * kFlopsPerThread;
    return flops * work.flop_cost / speed.flops + work.share * bytes / speed.bytes;
}

double seconds_of(const Transfer& transfer, const Speed& speed) {
    return static_cast<double>(transfer.operands[0].bytes) / speed.transferred_bytes;
}

double seconds_of(const Fill& fill, const Speed& speed) {
    return static_cast<double>(fill.operands[0].bytes) / speed.bytes;
}

// Into how many even pieces `units` of work must go, if only this share of them fits a submit.
uint64_t piece_count(uint64_t units, double share) {
    const double fitting = std::floor(share * static_cast<double>(units));
    return std::min(ceil_div(units, static_cast<uint64_t>(std::max(fitting, 1.0))), kMaxPieces);
}

// Each piece is one row of workgroups, whose base gives them their numbers in `group_index()`.
std::vector<Command> divided(const Dispatch& whole, double share) {
    const uint64_t groups = group_count(whole);
    if (!whole.work.divisible || whole.groups[2] != 1 || groups > kMaxDividedGroups) return {whole};
    const uint64_t count = std::max(piece_count(groups, share), ceil_div(groups, kMaxPieceGroups));
    std::vector<Command> pieces;
    for (uint64_t n = 0; n < count; ++n) {
        const auto first = static_cast<uint32_t>(groups * n / count);
        const auto size = static_cast<uint32_t>(groups * (n + 1) / count) - first;
        Dispatch piece = whole;
        piece.groups = {size, 1, 1};
        piece.base = {first % kDividedWidth, first / kDividedWidth, 0};
        piece.work.share = size / static_cast<double>(groups);
        pieces.emplace_back(std::move(piece));
    }
    return pieces;
}

std::vector<Command> divided(const ImageCopy& whole, double) { return {whole}; }

// A transfer or a fill, at whole words.
template <typename Copy>
std::vector<Command> divided(const Copy& whole, double share) {
    const uint64_t bytes = whole.operands[0].bytes, words = ceil_div(bytes, kWordBytes);
    const uint64_t count = piece_count(words, share);
    std::vector<Command> pieces;
    for (uint64_t n = 0; n < count; ++n) {
        const uint64_t begin = words * n / count * kWordBytes;
        const uint64_t end = std::min(words * (n + 1) / count * kWordBytes, bytes);
        Copy piece = whole;
        for (Operand& operand : piece.operands) {
            operand.offset += begin;
            operand.bytes = end - begin;
        }
        pieces.emplace_back(std::move(piece));
    }
    return pieces;
}

// The command itself if it fits, and otherwise the fewest pieces that do.
std::vector<Command> pieces_of(const Command& command, const SubmitBudget& budget) {
    // A budget near the fixed cost of a command can't be kept, however small the pieces.
    const double room = std::max(budget.seconds - 1 / budget.speed.dispatches, budget.seconds / 2);
    return std::visit(
        [&](const auto& work) -> std::vector<Command> {
            if constexpr (requires { work.operands; }) {
                const double seconds = seconds_of(work, budget.speed);
                if (seconds > room) return divided(work, room / seconds);
            }
            return {work};
        },
        command);
}

}  // namespace

double SubmitBudget::estimate(const Command& command) const {
    return std::visit(
        [&](const auto& work) {
            if constexpr (requires { work.operands; }) {
                return 1 / speed.dispatches + seconds_of(work, speed);
            } else {
                return 0.0;
            }
        },
        command);
}

double SubmitBudget::estimate(const Commands& commands) const {
    double total = 0;
    for (const Command& command : *commands.list) total += estimate(command);
    return total;
}

std::vector<Commands> SubmitBudget::cut(const Commands& commands) const {
    std::vector<Commands> parts;
    std::vector<Command> part;
    double used = 0;
    for (const Command& command : *commands.list) {
        bool continues = false;  // two pieces in one submit would look like a hazard
        for (Command& piece : pieces_of(command, *this)) {
            const double needed = estimate(piece);
            if (continues || (used > 0 && needed > 0 && used + needed > seconds)) {
                parts.emplace_back(std::exchange(part, {}));
                used = 0;
            }
            part.push_back(std::move(piece));
            used += needed;
            continues = true;
        }
    }
    parts.emplace_back(std::move(part));
    return parts;
}

}  // namespace gcops
