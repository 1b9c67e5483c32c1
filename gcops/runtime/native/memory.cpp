#include "memory.hpp"

#include <algorithm>
#include <bit>

#include "errors.hpp"

namespace gcops {
namespace {

constexpr size_t kSmallestBlock = 256;  // the largest binding alignment that Vulkan allows
constexpr size_t kSlabBytes = 4 << 20;
constexpr size_t kLargePage = 2 << 20;
constexpr size_t kMaxBlocks = 256;
constexpr size_t kMaxBlocksWhenScarce = 1 << 16;
constexpr size_t kDoublings = 8;  // of a slab's size, over the last half of the allocations
constexpr auto kUsage =
    vk::BufferUsageFlagBits::eStorageBuffer | vk::BufferUsageFlagBits::eUniformBuffer |
    vk::BufferUsageFlagBits::eStorageTexelBuffer | vk::BufferUsageFlagBits::eUniformTexelBuffer |
    vk::BufferUsageFlagBits::eIndirectBuffer | vk::BufferUsageFlagBits::eTransferSrc |
    vk::BufferUsageFlagBits::eTransferDst;

uint64_t slabs_made = 0;

// Small blocks double in size. Large ones, as a rule each a slab, waste at most a sixteenth.
size_t size_class(size_t bytes) {
    if (bytes <= kSlabBytes / 8) return std::bit_ceil(std::max(bytes, kSmallestBlock));
    const size_t granule = std::bit_floor(bytes) / 16;
    return (bytes + granule - 1) / granule * granule;
}

// NVIDIA maps only dedicated memory in large pages, which halve the time of a random gather.
// It rounds such memory up to whole pages, which must not waste more than an eighth.
bool suits_large_pages(size_t bytes) {
    return (bytes + kLargePage - 1) / kLargePage * kLargePage <= bytes + bytes / 8;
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
    vk::BufferUsageFlags usage = kUsage;
    vk::MemoryAllocateFlags flags;
    if (context->adapter.has_device_addresses()) {
        flags = vk::MemoryAllocateFlagBits::eDeviceAddress;
        // Under validation, BoundResources::address_of() takes addresses from exact buffers.
        if (!context->instance.validating) usage |= vk::BufferUsageFlagBits::eShaderDeviceAddress;
    }
    const vk::Device device = *context->device;
    buffer = device.createBufferUnique({{}, bytes(), usage});
    allocate(device.getBufferMemoryRequirements(*buffer), flags);
    device.bindBufferMemory(*buffer, *memory, 0);
    ++context->slabs;
    context->slab_bytes += bytes();
}

Slab::Slab(std::shared_ptr<Context> owner, const ImageDescription& description)
    : context(std::move(owner)),
      serial(++slabs_made),
      on_host(false),
      block_bytes(description.bytes),
      blocks(1),
      image(std::make_unique<Image>(*context, description)) {
    const vk::Device device = *context->device;
    allocate(device.getImageMemoryRequirements(*image->handle), {});
    device.bindImageMemory(*image->handle, *memory, 0);
    ++context->slabs;
    context->slab_bytes += bytes();
}

void Slab::allocate(const vk::MemoryRequirements& needs, vk::MemoryAllocateFlags flags) {
    const vk::Device device = *context->device;
    // Under validation, exact buffers share the memory, so it can't be dedicated.
    const vk::MemoryDedicatedAllocateInfo dedicated({}, *buffer);
    const bool dedicates =
        buffer && !on_host && !context->instance.validating && suits_large_pages(needs.size);
    const void* next = dedicates ? &dedicated : nullptr;
    const vk::MemoryAllocateFlagsInfo with_flags(flags, 0, next);
    const uint32_t type = memory_type(context->adapter, needs.memoryTypeBits, on_host);
    alignment = needs.alignment;
    memory = device.allocateMemoryUnique(
        vk::MemoryAllocateInfo(needs.size, type).setPNext(flags ? &with_flags : next));

    // Out of address space, lavapipe reports success and returns mmap's (void*)-1.
    if (on_host || context->adapter.info.kind == "Cpu") {
        mapped = static_cast<std::byte*>(device.mapMemory(*memory, 0, VK_WHOLE_SIZE));
        if (reinterpret_cast<intptr_t>(mapped) == -1) throw vk::OutOfHostMemoryError("vkMapMemory");
    }
}

Slab::~Slab() {
    --context->slabs;
    context->slab_bytes -= bytes();
}

std::pair<vk::UniqueBuffer, size_t> Slab::exact_buffer(size_t begin, size_t end,
                                                       vk::BufferUsageFlags more_usage) const {
    const size_t start = begin / alignment * alignment;
    auto exact = context->device->createBufferUnique({{}, end - start, kUsage | more_usage});
    context->device->bindBufferMemory(*exact, *memory, start);
    return {std::move(exact), begin - start};
}

Lease::Lease(Block block, size_t bytes, std::shared_ptr<Pool> pool)
    : Block(std::move(block)), bytes(bytes), pool(std::move(pool)) {}

Lease::~Lease() { pool->release(*this); }

Pool::Pool(std::shared_ptr<Context> context, bool on_host, const MemoryLimits& limits)
    : context_(std::move(context)), on_host_(on_host), limits_(limits) {}

bool Pool::has_free_block(size_t bytes) const {
    const auto blocks = free_.find(size_class(bytes));
    return blocks != free_.end() && !blocks->second.empty();
}

Buffer Pool::allocate(size_t bytes, bool frugal) {
    const size_t block_bytes = size_class(bytes);
    auto& blocks = free_[block_bytes];
    if (blocks.empty()) grow(block_bytes, frugal);
    Block block = std::move(blocks.extract(blocks.begin()).value());

    Slab* slab = block.slab.get();
    if (slab->leased++ == 0) {
        idle_.erase(std::prev(std::find(idle_.rbegin(), idle_.rend(), slab).base()));
        idle_bytes_ -= slab->bytes();
    }
    return lease(std::move(block), bytes);
}

// Images are not pooled: each has a slab of its own, which ends with it.
Buffer Pool::allocate_image(const ImageDescription& description) {
    check_allocation_count();
    const auto slab = make_fork_safe<Slab>(context_, description);
    usage.reserved_bytes += slab->bytes();
    return lease({slab, 0}, description.bytes);
}

Buffer Pool::lease(Block block, size_t bytes) {
    ++usage.buffers;
    usage.used_bytes += bytes;
    usage.peak_bytes = std::max(usage.peak_bytes, usage.used_bytes);
    return {std::make_shared<Lease>(std::move(block), bytes, shared_from_this())};
}

// Many drivers allow only 4,096 allocations. Once half are gone, slabs double in size at even
// steps, so that the other half can hold more memory than such a device has.
size_t Pool::blocks_in_new_slab(size_t block_bytes) const {
    const size_t plenty = limits_.allocations / 2;
    if (context_->slabs < plenty) {
        return block_bytes <= kSlabBytes / 8 ? std::min(kSlabBytes / block_bytes, kMaxBlocks) : 1;
    }
    const size_t step = (context_->slabs - plenty) * kDoublings / (limits_.allocations - plenty);
    return std::clamp<size_t>((kSlabBytes << step) / block_bytes, 1, kMaxBlocksWhenScarce);
}

void Pool::check_allocation_count() const {
    if (context_->slabs >= limits_.allocations) throw vk::TooManyObjectsError("vkAllocateMemory");
}

void Pool::grow(size_t block_bytes, bool frugal) {
    check_allocation_count();
    const size_t count = frugal ? 1 : blocks_in_new_slab(block_bytes);
    const auto slab = make_fork_safe<Slab>(context_, on_host_, block_bytes, count);
    for (size_t n = 0; n < count; ++n) free_[block_bytes].insert({slab, n * block_bytes});
    idle_.push_back(slab.get());
    idle_bytes_ += slab->bytes();
    usage.reserved_bytes += slab->bytes();
}

void Pool::release(const Lease& lease) {
    --usage.buffers;
    usage.used_bytes -= lease.bytes;
    Slab* slab = lease.slab.get();
    if (slab->image) {
        usage.reserved_bytes -= slab->bytes();
        return;
    }
    free_[slab->block_bytes].insert({lease.slab, lease.offset});
    if (--slab->leased > 0) return;

    if (slab->bytes() > limits_.largest_idle_slab) return give_up(*slab);

    // Trimming first keeps this slab: the next call is likely to want it.
    trim(on_host_ ? limits_.idle_host_bytes : limits_.idle_device_bytes);
    idle_.push_back(slab);
    idle_bytes_ += slab->bytes();
}

void Pool::trim(size_t bytes) {
    while (idle_bytes_ > bytes) {
        const Slab* slab = idle_.front();
        idle_.pop_front();
        idle_bytes_ -= slab->bytes();
        give_up(*slab);
    }
}

// The slab is freed with its last block, or by the last running batch that uses it.
void Pool::give_up(const Slab& slab) {
    usage.reserved_bytes -= slab.bytes();
    std::erase_if(free_[slab.block_bytes],
                  [gone = &slab](const Block& block) { return block.slab.get() == gone; });
}

}  // namespace gcops
