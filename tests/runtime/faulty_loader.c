// Replaces libvulkan.so.1: counts calls and passes them on to the real one, unless told to fail.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Each of these takes at most six integers or pointers, and returns a VkResult or nothing.
#define CALLS(X)                                                                    \
    X(vkAllocateMemory) X(vkBeginCommandBuffer) X(vkCmdDispatch) X(vkCreateBuffer)  \
    X(vkCreateCommandPool) X(vkCreateComputePipelines) X(vkCreateDescriptorPool)    \
    X(vkCreateDevice) X(vkFreeMemory) X(vkGetFenceStatus) X(vkQueueSubmit)          \
    X(vkWaitForFences)

typedef uintptr_t Word;

struct Fault {
    int result, times, calls;
    int (*real)(Word, Word, Word, Word, Word, Word);
};

#define DEFINE(name)                                                             \
    struct Fault fault_##name;                                                   \
    static int faulty_##name(Word a, Word b, Word c, Word d, Word e, Word f) {   \
        ++fault_##name.calls;                                                    \
        if (fault_##name.times == 0) return fault_##name.real(a, b, c, d, e, f); \
        --fault_##name.times;                                                    \
        usleep(1000);                                                            \
        return fault_##name.result;                                              \
    }
CALLS(DEFINE)

void* vkGetInstanceProcAddr(void* instance, const char* wanted) {
    void* loader = dlopen(getenv("REAL_VULKAN_LOADER"), RTLD_NOW);
    void* (*find)(void*, const char*) = dlsym(loader, "vkGetInstanceProcAddr");
    void* found = find(instance, wanted);
#define SWAP(name)                          \
    if (found && !strcmp(wanted, #name)) {  \
        fault_##name.real = found;          \
        return faulty_##name;               \
    }
    CALLS(SWAP)
    return found;
}
