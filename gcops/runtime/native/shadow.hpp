// The sanitizer's shadow memory for one dispatch. shaders/include/sanitizer/state.glsl reads it.
//
// It is laid out when the dispatch is recorded, since only then is it known which operands are the
// same memory. Those share their cells, so that a race between two bindings is seen.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "memory.hpp"

namespace gcops {

// What an instrumented shader needs. The shadow is its last binding.
struct ShadowNeeds {
    uint32_t tag;  // names the dispatch in its reports
    uint32_t workgroup_words;
    uint32_t cell_bytes, cell_words;  // a cell stands for these bytes of a buffer
};

class ShadowLayout {
  public:
    struct Binding {
        const Slab* slab;
        size_t begin, end;
        bool written;
    };

    // The header stands here, after flags that start as zeros, as does all that follows it.
    static constexpr size_t kHeaderWord = 256;
    static constexpr size_t kMaxBytes = 256 << 20;

    // What does not fit `max_bytes` gets no shadow. The shader then says that it went unchecked.
    ShadowLayout(const ShadowNeeds& needs, std::span<const Binding> bindings, uint64_t workgroups,
                 size_t max_bytes)
        : header(kFirstBinding + 3 * bindings.size()),
          words(kHeaderWord + header.size()),
          needs_(needs),
          bindings_(bindings),
          max_words_(max_bytes / sizeof(uint32_t)) {
        const uint64_t state_words = std::max(needs.workgroup_words, 1u);
        const uint64_t states = std::min<uint64_t>(workgroups, max_words_ / 2 / state_words);
        header[0] = needs.tag;
        header[1] = static_cast<uint32_t>(states);
        header[2] = static_cast<uint32_t>(words);
        words += states * needs.workgroup_words;

        std::vector<size_t> order(bindings.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::sort(order, {}, [&](size_t n) {
            return std::pair(bindings[n].slab->serial, bindings[n].begin);
        });
        for (size_t first = 0, last = 0; first < order.size(); first = last) {
            Binding whole = bindings[order[first]];
            for (; last < order.size(); ++last) {
                const Binding& next = bindings[order[last]];
                if (last > first && (next.slab != whole.slab || next.begin >= whole.end)) break;
                whole.end = std::max(whole.end, next.end);
                whole.written = whole.written || next.written;
            }
            add_cells(whole, std::span(order).subspan(first, last - first));
        }
    }

    std::vector<uint32_t> header;
    size_t words;

  private:
    static constexpr size_t kFirstBinding = 3;

    // For the bindings in `numbers`, which together span `whole`. Memory that is only read has none.
    void add_cells(const Binding& whole, std::span<const size_t> numbers) {
        const size_t wanted = (whole.end - whole.begin) / needs_.cell_bytes;
        const size_t cells =
            whole.written ? std::min(wanted, (max_words_ - words) / needs_.cell_words) : 0;
        for (const size_t number : numbers) {
            const Binding& binding = bindings_[number];
            const size_t first = std::min((binding.begin - whole.begin) / needs_.cell_bytes, cells);
            uint32_t* entry = &header[kFirstBinding + 3 * number];
            entry[0] = static_cast<uint32_t>(binding.end - binding.begin);
            entry[1] = whole.written ? static_cast<uint32_t>(words + first * needs_.cell_words) : 0;
            entry[2] = static_cast<uint32_t>(cells - first);
        }
        words += cells * needs_.cell_words;
    }

    const ShadowNeeds needs_;
    const std::span<const Binding> bindings_;
    const size_t max_words_;
};

}  // namespace gcops
