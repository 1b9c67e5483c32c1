// Stands in for Linux's i915 driver, so that ANV opens an Intel GPU that isn't there.
//
// Buffers can be made and mapped, and every submit is finished at once, having done nothing.
// I915_SHIM_GPU names one of `gpus`. The structures are those of the kernel's i915_drm.h.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <i915_drm.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xf86drm.h>

#define GIB (1ull << 30)
#define ADDRESS_SPACE (1ull << 48)
#define SYSTEM_MEMORY (8 * GIB)
#define PAGE 4096ull
#define INTEL 0x8086
#define TIMESTAMP_HZ 19200000

static const struct Gpu {
    const char* name;
    uint16_t pci_id;
    uint16_t subslices, units_per_subslice;  // the kernel lists them as one slice
    uint64_t own_memory;                     // 0 for an integrated GPU
} gpus[] = {
    {"uhd-630", 0x3e92, 3, 8, 0},
    {"iris-xe", 0x9a49, 6, 16, 0},
    {"arc-a770", 0x56a0, 32, 16, 16 * GIB},
    {"arc-b580", 0xe20b, 20, 8, 12 * GIB},
};

static const struct Gpu* gpu;

// The device node is a sparse file in memory. A buffer is a range of it, so plain mmap() maps one.
static int node;
static char node_path[32];

static struct Range {
    uint64_t offset, bytes;
}* buffers;  // by handle - 1
static uint32_t buffer_count;
static uint64_t node_bytes;
static uint32_t last_id;  // of contexts, address spaces and sync objects
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void create_node(void) {
    const char* name = getenv("I915_SHIM_GPU");
    for (size_t i = 0; name && i < sizeof gpus / sizeof *gpus; ++i) {
        if (strcmp(name, gpus[i].name) == 0) gpu = &gpus[i];
    }
    node = memfd_create("i915", MFD_CLOEXEC);
    if (!gpu || node < 0) {
        fputs(gpu ? "i915 shim: memfd_create failed\n" : "i915 shim: bad I915_SHIM_GPU\n", stderr);
        abort();
    }
    snprintf(node_path, sizeof node_path, "/proc/self/fd/%d", node);
}

// libdrm would look for the device in /dev and /sys.

static drmDevicePtr describe_device(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_node);

    struct Description {
        drmDevice device;  // first, so that freeing it frees the rest
        char* nodes[DRM_NODE_MAX];
        drmPciBusInfo bus;
        drmPciDeviceInfo identity;
    }* all = calloc(1, sizeof *all);
    if (!all) abort();
    all->nodes[DRM_NODE_PRIMARY] = all->nodes[DRM_NODE_RENDER] = node_path;
    all->identity = (drmPciDeviceInfo){.vendor_id = INTEL, .device_id = gpu->pci_id};
    all->device = (drmDevice){.nodes = all->nodes,
                              .available_nodes = 1 << DRM_NODE_RENDER,
                              .bustype = DRM_BUS_PCI,
                              .businfo.pci = &all->bus,
                              .deviceinfo.pci = &all->identity};
    return &all->device;
}

int drmGetDevices2(uint32_t flags, drmDevicePtr devices[], int room) {
    (void)flags;
    if (devices && room < 1) return 0;
    if (devices) devices[0] = describe_device();
    return 1;
}

int drmGetDevice2(int fd, uint32_t flags, drmDevicePtr* device) {
    (void)fd, (void)flags;
    *device = describe_device();
    return 0;
}

// Buffers.

static int create_buffer(uint64_t bytes, uint32_t* handle) {
    const struct Range range = {node_bytes, (bytes + PAGE - 1) / PAGE * PAGE};
    struct Range* grown = realloc(buffers, (buffer_count + 1) * sizeof *buffers);
    if (!grown) return ENOMEM;
    buffers = grown;
    if (ftruncate(node, range.offset + range.bytes) != 0) return ENOMEM;
    node_bytes += range.bytes;
    buffers[buffer_count] = range;
    *handle = ++buffer_count;
    return 0;
}

static bool is_buffer(uint32_t handle) { return 1 <= handle && handle <= buffer_count; }

static int locate_buffer(struct drm_i915_gem_mmap_offset* request) {
    if (!is_buffer(request->handle)) return ENOENT;
    request->offset = buffers[request->handle - 1].offset;
    return 0;
}

static int free_buffer(uint32_t handle) {
    if (!is_buffer(handle)) return ENOENT;
    const struct Range range = buffers[handle - 1];
    // Where this fails, the pages only stay until the process ends.
    fallocate(node, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, range.offset, range.bytes);
    return 0;
}

// What the device is like.

static void copy_text(char* target, __kernel_size_t* room, const char* text) {
    const size_t length = strlen(text);
    if (target) memcpy(target, text, length < *room ? length : *room);
    *room = length;
}

static void describe_driver(struct drm_version* version) {
    version->version_major = 1;
    version->version_minor = 6;
    version->version_patchlevel = 0;
    copy_text(version->name, &version->name_len, "i915");
    copy_text(version->date, &version->date_len, "0");
    copy_text(version->desc, &version->desc_len, "i915 shim");
}

static int parameter(int name) {
    switch (name) {
        case I915_PARAM_CHIPSET_ID:
            return gpu->pci_id;
        case I915_PARAM_CS_TIMESTAMP_FREQUENCY:
            return TIMESTAMP_HZ;
        case I915_PARAM_MMAP_GTT_VERSION:
            return 4;  // the first with DRM_IOCTL_I915_GEM_MMAP_OFFSET
        case I915_PARAM_REVISION:
        case I915_PARAM_PERF_REVISION:
            return 0;
        default:
            return 1;  // nearly all others ask whether the kernel has a feature
    }
}

static void set_bits(uint8_t* mask, unsigned count) {
    for (unsigned bit = 0; bit < count; ++bit) mask[bit / 8] |= 1 << bit % 8;
}

// Each of these three fills zeroed memory, and returns how many bytes it took.

static size_t describe_topology(struct drm_i915_query_topology_info* topology) {
    topology->max_slices = 1;
    topology->max_subslices = gpu->subslices;
    topology->max_eus_per_subslice = gpu->units_per_subslice;
    topology->subslice_offset = 1;
    topology->subslice_stride = (gpu->subslices + 7) / 8;
    topology->eu_offset = topology->subslice_offset + topology->subslice_stride;
    topology->eu_stride = gpu->units_per_subslice / 8;

    const unsigned units = gpu->subslices * gpu->units_per_subslice;
    set_bits(topology->data, 1);
    set_bits(topology->data + topology->subslice_offset, gpu->subslices);
    set_bits(topology->data + topology->eu_offset, units);
    return sizeof *topology + topology->eu_offset + units / 8;
}

static size_t describe_engines(struct drm_i915_query_engine_info* engines) {
    engines->engines[engines->num_engines++].engine.engine_class = I915_ENGINE_CLASS_RENDER;
    return sizeof *engines + sizeof engines->engines[0];
}

static size_t describe_memory(struct drm_i915_query_memory_regions* memory) {
    const uint64_t sizes[] = {
        [I915_MEMORY_CLASS_SYSTEM] = SYSTEM_MEMORY, [I915_MEMORY_CLASS_DEVICE] = gpu->own_memory};
    for (uint16_t kind = 0; kind < 2 && sizes[kind]; ++kind) {
        struct drm_i915_memory_region_info* region = &memory->regions[memory->num_regions++];
        region->region.memory_class = kind;
        region->probed_size = region->probed_cpu_visible_size = sizes[kind];
        region->unallocated_size = region->unallocated_cpu_visible_size = sizes[kind];
    }
    return sizeof *memory + memory->num_regions * sizeof memory->regions[0];
}

// An item's length is 0 to ask for the size. It comes back as the size, or as a negative error.
static int32_t answer_query(const struct drm_i915_query_item* item) {
    void* answer = calloc(1, PAGE);
    if (!answer) return -ENOMEM;
    int32_t length = -EINVAL;
    switch (item->query_id) {
        case DRM_I915_QUERY_TOPOLOGY_INFO:
        case DRM_I915_QUERY_GEOMETRY_SUBSLICES:
            length = describe_topology(answer);
            break;
        case DRM_I915_QUERY_ENGINE_INFO:
            length = describe_engines(answer);
            break;
        case DRM_I915_QUERY_MEMORY_REGIONS:
            length = describe_memory(answer);
            break;
    }
    if (item->length && item->length < length) length = -EINVAL;
    if (item->length && length > 0) memcpy((void*)item->data_ptr, answer, length);
    free(answer);
    return length;
}

// Returns 0 or an errno.
static int serve(uint32_t request, void* argument) {
    switch (request) {
        case DRM_IOCTL_VERSION:
            describe_driver(argument);
            return 0;
        case DRM_IOCTL_GET_CAP:
            ((struct drm_get_cap*)argument)->value = true;
            return 0;
        case DRM_IOCTL_I915_GETPARAM: {
            const struct drm_i915_getparam* asked = argument;
            *asked->value = parameter(asked->param);
            return 0;
        }
        case DRM_IOCTL_I915_QUERY: {
            const struct drm_i915_query* query = argument;
            struct drm_i915_query_item* items = (void*)query->items_ptr;
            for (uint32_t i = 0; i < query->num_items; ++i) {
                items[i].length = answer_query(&items[i]);
            }
            return 0;
        }
        case DRM_IOCTL_I915_GEM_GET_APERTURE:
            *(struct drm_i915_gem_get_aperture*)argument =
                (struct drm_i915_gem_get_aperture){ADDRESS_SPACE, ADDRESS_SPACE};
            return 0;
        case DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM: {
            struct drm_i915_gem_context_param* asked = argument;
            asked->value = asked->param == I915_CONTEXT_PARAM_GTT_SIZE ? ADDRESS_SPACE : 0;
            return 0;
        }

        case DRM_IOCTL_I915_GEM_CREATE:
        case DRM_IOCTL_I915_GEM_CREATE_EXT: {  // which starts with the same fields
            struct drm_i915_gem_create* buffer = argument;
            return create_buffer(buffer->size, &buffer->handle);
        }
        case DRM_IOCTL_I915_GEM_USERPTR:
            return create_buffer(0, &((struct drm_i915_gem_userptr*)argument)->handle);
        case DRM_IOCTL_I915_GEM_MMAP_OFFSET:
            return locate_buffer(argument);
        case DRM_IOCTL_GEM_CLOSE:
            return free_buffer(((struct drm_gem_close*)argument)->handle);

        case DRM_IOCTL_SYNCOBJ_CREATE:
            ((struct drm_syncobj_create*)argument)->handle = ++last_id;
            return 0;
        case DRM_IOCTL_I915_GEM_VM_CREATE:
            ((struct drm_i915_gem_vm_control*)argument)->vm_id = ++last_id;
            return 0;
        case DRM_IOCTL_I915_GEM_CONTEXT_CREATE:
        case DRM_IOCTL_I915_GEM_CONTEXT_CREATE_EXT:  // which starts with the same field
            ((struct drm_i915_gem_context_create*)argument)->ctx_id = ++last_id;
            return 0;

        default:
            return 0;  // a submit, a wait or a setting: done
    }
}

int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void* argument = va_arg(rest, void*);
    va_end(rest);

    if (!gpu || _IOC_TYPE(request) != DRM_IOCTL_BASE) {
        int (*real)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
        return real(fd, request, argument);
    }
    pthread_mutex_lock(&mutex);
    const int error = serve(request, argument);
    pthread_mutex_unlock(&mutex);
    if (error) errno = error;
    return error ? -1 : 0;
}
