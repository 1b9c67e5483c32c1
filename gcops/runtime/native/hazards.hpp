// The byte ranges that have been read and written since the last barrier.
#pragma once

#include <unordered_map>

#include "commands.hpp"

namespace gcops {

struct RangeAccess {
    bool conflicts_with(const RangeAccess& other) const {
        if (disjoint && other.disjoint) return false;
        return (written || other.written) && begin < other.end && other.begin < end;
    }

    const Slab* slab;
    size_t begin, end;
    bool written, disjoint;
    const Dispatch* dispatch;  // null for a transfer
    uint32_t operand;
};

class HazardTracker {
  public:
    const RangeAccess* conflict(const RangeAccess& use) const {
        const auto found = by_slab_.find(use.slab);
        if (found == by_slab_.end()) return nullptr;
        for (const RangeAccess& earlier : found->second) {
            if (earlier.conflicts_with(use)) return &earlier;
        }
        return nullptr;
    }

    void add(const RangeAccess& use) { by_slab_[use.slab].push_back(use); }

    void take(HazardTracker& other) {
        for (const auto& [slab, uses] : other.by_slab_) {
            by_slab_[slab].insert(by_slab_[slab].end(), uses.begin(), uses.end());
        }
        other.clear();
    }

    bool empty() const { return by_slab_.empty(); }
    void clear() { by_slab_.clear(); }

  private:
    std::unordered_map<const Slab*, std::vector<RangeAccess>> by_slab_;
};

inline std::string describe_hazard(const RangeAccess& earlier, const RangeAccess& later) {
    const auto kind = [](const RangeAccess& use) { return use.written ? "write" : "read"; };
    return fmt::format(
        "missing barrier ({} after {}): {} {}s through {} what {} {}s through {}, "
        "with no memory_barrier() between them",
        kind(later), kind(earlier), later.dispatch->label(), kind(later),
        later.dispatch->operand_name(later.operand), earlier.dispatch->label(), kind(earlier),
        earlier.dispatch->operand_name(earlier.operand));
}

}  // namespace gcops
