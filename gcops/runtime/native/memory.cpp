#include "memory.hpp"

#include <algorithm>
#include <bit>

#include "errors.hpp"

namespace gcops {
namespace {

constexpr size_t kSmallestBlock = 256;  // the largest binding alignment that Vulkan allows
constexpr size_t kSlabBytes = 4 << 20;
constexpr size_t kMaxBlocks = 256;
constexpr auto kUsage = vk::BufferUsageFlagBits::eStorageBuffer |
                        vk::BufferUsageFlagBits::eTransferSrc |
                        vk::BufferUsageFlagBits::eTransferDst;

uint64_t slabs_made = 0;

// Small blocks double in size. Large ones, each a slab of its own, waste at most a sixteenth.
size_t size_class(size_t bytes) {
    if (bytes <= kSlabBytes / 8) return std::bit_ceil(std::max(bytes, kSmallestBlock));
    const size_t granule = std::bit_floor(bytes) / 16;
    return (bytes + granule - 1) / granule * granule;
}

uint32_t memory_type(const Adapter& adapter, uint32_t allowed, bool on_host) {
    using Property = vk::MemoryPropertyFlagBits;
    const auto visible = Property::eHostVisible | Property::eHostCoherent;
    const vk::MemoryPropertyFlags best =
        on_host ? visible | Property::eHostCached : vk::MemoryPropertyFlags(Property::eDeviceLocal);
    const auto memory = adapter.handle.getMemoryProperties();
    for (const auto wanted : {best, visible}) {
        for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
            const auto properties = memory.memoryTypes[type].propertyFlags;
            if ((allowed >> type & 1) && (properties & wanted) == wanted) return type;
        }
    }
    throw Error("DeviceError", "the device has no memory for storage buffers");
}

}  // namespace

Slab::Slab(std::shared_ptr<Context> owner, bool on_host, size_t block_bytes, size_t blocks)
    : context(std::move(owner)),
      serial(++slabs_made),
      on_host(on_host),
      block_bytes(block_bytes),
      blocks(blocks) {
    const vk::Device device = *context->device;
    buffer = device.createBufferUnique({{}, block_bytes * blocks, kUsage});
    const auto needs = device.getBufferMemoryRequirements(*buffer);
    alignment = needs.alignment;
    memory = device.allocateMemoryUnique(
        {needs.size, memory_type(context->adapter, needs.memoryTypeBits, on_host)});
    device.bindBufferMemory(*buffer, *memory, 0);

    // Out of address space, lavapipe reports success and returns mmap's (void*)-1.
    if (on_host || context->adapter.info.kind == "Cpu") {
        mapped = static_cast<std::byte*>(device.mapMemory(*memory, 0, VK_WHOLE_SIZE));
        if (reinterpret_cast<intptr_t>(mapped) == -1) throw vk::OutOfHostMemoryError("vkMapMemory");
    }
}

std::pair<vk::UniqueBuffer, size_t> Slab::exact_buffer(size_t begin, size_t end) const {
    const size_t start = begin / alignment * alignment;
    auto exact = context->device->createBufferUnique({{}, end - start, kUsage});
    context->device->bindBufferMemory(*exact, *memory, start);
    return {std::move(exact), begin - start};
}

Lease::Lease(Block block, size_t bytes, std::shared_ptr<Pool> pool)
    : Block(std::move(block)), bytes(bytes), pool(std::move(pool)) {}

Lease::~Lease() { pool->release(*this); }

Pool::Pool(std::shared_ptr<Context> context, bool on_host, size_t max_idle_bytes)
    : context_(std::move(context)), on_host_(on_host), max_idle_bytes_(max_idle_bytes) {}

Buffer Pool::allocate(size_t bytes) {
    const size_t block_bytes = size_class(bytes);
    auto& blocks = free_[block_bytes];
    if (blocks.empty()) grow(block_bytes);
    Block block = std::move(blocks.extract(blocks.begin()).value());

    Slab* slab = block.slab.get();
    if (slab->leased++ == 0) {
        idle_.erase(std::prev(std::find(idle_.rbegin(), idle_.rend(), slab).base()));
        idle_bytes_ -= block_bytes * slab->blocks;
    }
    ++usage.buffers;
    usage.used_bytes += bytes;
    usage.peak_bytes = std::max(usage.peak_bytes, usage.used_bytes);
    return {std::make_shared<Lease>(std::move(block), bytes, shared_from_this())};
}

void Pool::grow(size_t block_bytes) {
    const size_t count =
        block_bytes <= kSlabBytes / 8 ? std::min(kSlabBytes / block_bytes, kMaxBlocks) : 1;
    const auto slab = make_fork_safe<Slab>(context_, on_host_, block_bytes, count);
    for (size_t n = 0; n < count; ++n) free_[block_bytes].insert({slab, n * block_bytes});
    idle_.push_back(slab.get());
    idle_bytes_ += block_bytes * count;
    usage.reserved_bytes += block_bytes * count;
}

void Pool::release(const Lease& lease) {
    --usage.buffers;
    usage.used_bytes -= lease.bytes;
    Slab* slab = lease.slab.get();
    free_[slab->block_bytes].insert({lease.slab, lease.offset});
    if (--slab->leased > 0) return;

    // Trimming first keeps this slab, whatever its size: the next call is likely to want it.
    trim(max_idle_bytes_);
    idle_.push_back(slab);
    idle_bytes_ += slab->block_bytes * slab->blocks;
}

void Pool::trim(size_t bytes) {
    while (idle_bytes_ > bytes) {
        const Slab* slab = idle_.front();
        idle_.pop_front();
        idle_bytes_ -= slab->block_bytes * slab->blocks;
        usage.reserved_bytes -= slab->block_bytes * slab->blocks;
        std::erase_if(free_[slab->block_bytes],
                      [slab](const Block& block) { return block.slab.get() == slab; });
    }
}

}  // namespace gcops
