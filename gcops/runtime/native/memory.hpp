// Pooled memory: slabs cut into blocks of one size class, and leases on those blocks.
#pragma once

#include <list>
#include <set>
#include <unordered_map>

#include "image.hpp"

namespace gcops {

// One allocation, under a buffer or an image.
struct Slab {
    Slab(std::shared_ptr<Context> context, bool on_host, size_t block_bytes, size_t blocks);
    Slab(std::shared_ptr<Context> context, const ImageDescription& description);
    ~Slab();

    size_t bytes() const { return block_bytes * blocks; }

    // A VkBuffer over the bytes up to `end` and no further, and where in it `begin` lies.
    std::pair<vk::UniqueBuffer, size_t> exact_buffer(size_t begin, size_t end,
                                                     vk::BufferUsageFlags more_usage = {}) const;

    const std::shared_ptr<Context> context;
    const uint64_t serial;  // never reused, unlike an address or a Vulkan handle
    const bool on_host;
    const size_t block_bytes, blocks;
    vk::UniqueDeviceMemory memory;
    vk::UniqueBuffer buffer;
    std::unique_ptr<Image> image;  // in place of `buffer`; it is the one block
    size_t alignment = 0;
    std::byte* mapped = nullptr;
    size_t leased = 0;

  private:
    void allocate(const vk::MemoryRequirements& needs, vk::MemoryAllocateFlags flags);
};

struct Block {
    bool operator<(const Block& other) const {
        return std::tie(slab->serial, offset) < std::tie(other.slab->serial, other.offset);
    }

    std::shared_ptr<Slab> slab;
    size_t offset;
};

class Pool;

// A block in use. It returns to the pool when the last holder lets go.
struct Lease : Block {
    Lease(Block block, size_t bytes, std::shared_ptr<Pool> pool);
    ~Lease();
    Lease(const Lease&) = delete;

    const size_t bytes;
    const std::shared_ptr<Pool> pool;
    const ThreadId thread = current_thread();  // that allocated it
};

struct Buffer {
    std::shared_ptr<Lease> lease;
};

struct Usage {
    size_t buffers = 0, used_bytes = 0, peak_bytes = 0, reserved_bytes = 0;
};

// One device's, for both its pools.
struct MemoryLimits {
    size_t allocations;
    size_t idle_device_bytes, idle_host_bytes;
    size_t largest_idle_slab;
    size_t retiring_bytes;  // that the pools have given up and running work still holds
};

class Pool : public std::enable_shared_from_this<Pool> {
  public:
    Pool(std::shared_ptr<Context> context, bool on_host, const MemoryLimits& limits);

    // With `frugal`, any new slab is the smallest that will do.
    Buffer allocate(size_t bytes, bool frugal);
    Buffer allocate_image(const ImageDescription& description);
    bool has_free_block(size_t bytes) const;

    // Frees unused slabs, the longest unused first, until at most `bytes` of them remain.
    void trim(size_t bytes);

    Usage usage;

  private:
    friend struct Lease;
    Buffer lease(Block block, size_t bytes);
    void check_allocation_count() const;
    void grow(size_t block_bytes, bool frugal);
    size_t blocks_in_new_slab(size_t block_bytes) const;
    void release(const Lease& lease);
    void give_up(const Slab& slab);

    const std::shared_ptr<Context> context_;
    const bool on_host_;
    const MemoryLimits limits_;
    // By block size. The first is handed out, so that a repeated call gets the same blocks in
    // whatever order they were freed, and its command buffer need not be recorded again.
    std::unordered_map<size_t, std::set<Block>> free_;
    std::list<Slab*> idle_;  // oldest first
    size_t idle_bytes_ = 0;
};

}  // namespace gcops
