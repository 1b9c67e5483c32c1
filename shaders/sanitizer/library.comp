// The sanitizer's run-time library. It is never dispatched: gcops/sanitizer copies the functions
// that it calls into the shader under test. Their parameters are const, so that they go by value.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_arithmetic : require

#include "sanitizer/state.glsl"
#include "sanitizer/reports.glsl"
#include "sanitizer/bounds.glsl"
#include "sanitizer/synchronization.glsl"
#include "sanitizer/races.glsl"

// Called at the head of every loop. Once one invocation is over budget, all give up their loops.
bool may_iterate(const uint site) {
    latest_loop = site;
    if (iterations > LOOP_BUDGET) return false;
    if (iterations % 256 == 0 && peek(GAVE_UP) != 0) {
        iterations = LOOP_BUDGET + 1;
        return false;
    }
    if (++iterations <= LOOP_BUDGET) return true;
    poke(GAVE_UP, 1);
    finding_site = NO_SITE;  // whatever this invocation found before
    find_if(true, ENDLESS_LOOP, site, uvec4(LOOP_BUDGET, 0, 0, 0));
    return false;
}

// At an invocation's end. Mesa 22's lavapipe counts the passes of all loops, the sanitizer's too,
// and after 65,535 it gives each loop only one. This loop then comes out short.
void check_loops_ran() {
    uint passes = 0, wanted = min(header[TAG], 1) + 1;
    [[dont_unroll]] while (passes < wanted) ++passes;
    if (passes == wanted) return;
    finding_site = NO_SITE;
    find_if(true, ENDLESS_LOOP, latest_loop, uvec4(0));
    is_too_large = true;  // which is said if the shader has no loop of its own
}

void check_arithmetic(const uint site, const bool is_undefined) {
    find_if(is_undefined, UNDEFINED_ARITHMETIC, site, uvec4(0));
}

// A value's `origin` is the number of the unwritten variable that it came from, or 0.
void check_initialized(const uint site, const uint origin) {
    find_if(origin != 0, UNINITIALIZED, site, uvec4(origin, 0, 0, 0));
}

// Folds one word of a stored value into its hash.
uint hash_word(const uint hash, const uint word) {
    return ((hash ^ hash >> 15) + word) * 0x9E3779B1u;
}

// A hash for a value that can't be read, which therefore equals no other invocation's.
uint unique_hash() { return hash_word(hash_word(1, group_number()), gl_LocalInvocationIndex); }

// glslang drops the functions that nothing calls.
void main() {
    note_subgroup();
    check_arithmetic(0, may_iterate(0));
    check_initialized(0, unique_hash());
    check_index(0, 0, runtime_length(0, 0, 4));
    check_bytes(0, 0, 4);
    check_extent(0, 0, 1);
    access_shared(0, 0, 0, 0, 0, 1, 0);
    access_buffer(0, 0, 0, 0, 0, 4, 0);
    access_shared_rows(0, 0, 0, 0, 0, 1, 1, 1, 0);
    access_buffer_rows(0, 0, 0, 0, 0, 4, 1, 4, 0);
    before_barrier(0);
    after_barrier(0);
    check_none_waits();
    after_subgroup_barrier();
    note_fence(0);
    note_release();
    note_acquire();
    put_printed(begin_print(0, 1), 0, 0);
    check_loops_ran();
    finish();
}
