// The sanitizer's settings, and the layout of its shadow memory.

// Set for each shader by gcops/sanitizer/instrumentation.py.
layout(constant_id = 0) const uint CHECKED = 0;  // a bit for each kind of finding
layout(constant_id = 1) const uint THREADS = 1;
layout(constant_id = 2) const uint THREAD_BITS = 0;
layout(constant_id = 3) const uint SHARED_CELLS = 0;  // one for each scalar in shared memory
layout(constant_id = 4) const uint CELL_BYTES = 4;  // of a buffer, for each cell
layout(constant_id = 5) const uint SHARED_ACCESS_BITS = 0;  // to number the code's accesses
layout(constant_id = 6) const uint BUFFER_ACCESS_BITS = 0;
layout(constant_id = 7) const bool HAS_BARRIERS = false;
layout(constant_id = 8) const bool HAS_ATOMICS = false;
// It has subgroup barriers, or both fences and atomics.
layout(constant_id = 9) const bool HAS_STEPS = false;
layout(constant_id = 10) const uint LOOP_BUDGET = 0;
// lavapipe's atomics are sequentially consistent, and Mesa 22's takes a fence for a barrier.
layout(constant_id = 11) const bool NEEDS_FENCES = true;

// The host clears the shadow before each dispatch, and writes its header (native/shadow.hpp).
layout(binding = 1) buffer Shadow { uint shadow[]; };
layout(binding = 1) readonly buffer Header { uint header[]; };

// Words of the shadow. A flag for each site comes first, so that it is reported only once.
const uint SITE_FLAGS = 255;
const uint GAVE_UP = 255;
const uint TAG = 256;  // names the kernel in reports
const uint WORKGROUPS = 257;  // how many have a state; the others are not checked
const uint FIRST_WORKGROUP = 258;
const uint FIRST_BINDING = 259;

struct Binding {
    uint bytes;
    uint first_cell;  // 0 if nothing in the dispatch writes to its memory
    uint cells;
};

Binding binding_at(uint number) {
    uint at = FIRST_BINDING + 3 * number;
    return Binding(header[at], header[at + 1], header[at + 2]);
}

// A cell has the last value written, then two words for each of writes, reads and atomics.
const uint CELL_WORDS = HAS_ATOMICS ? 7 : 5;

// Words of a workgroup's state.
const uint ARRIVALS = 0;  // two, for even and odd barriers
const uint LATEST_BARRIER = 2;
const uint FENCE_REACH = 3;
const uint FENCED_EPOCHS = 4;  // those before this one have a fence at or after their end
const uint ACQUIRED = 5;
const uint RELEASED_EPOCHS = 6;
const uint SUBGROUP_OF = 7;  // for each invocation, as is the next
const uint RELEASED_CLOCK = SUBGROUP_OF + (HAS_STEPS ? THREADS : 0);
const uint FIRST_SHARED_CELL = RELEASED_CLOCK + (HAS_STEPS ? THREADS : 0);
const bool HAS_STATE = HAS_BARRIERS || HAS_STEPS || SHARED_CELLS > 0;
const uint WORKGROUP_WORDS = HAS_STATE ? FIRST_SHARED_CELL + SHARED_CELLS * CELL_WORDS : 0;

uint group_number() {
    uvec3 id = gl_WorkGroupID;
    return (id.z * gl_NumWorkGroups.y + id.y) * gl_NumWorkGroups.x + id.x;
}

// Each invocation's own. The linker makes them start as 0.
bool is_too_large;  // something went unchecked for lack of room
uint iterations, latest_loop;

// The first word of a workgroup's state, or 0 if it has none.
uint state_of(uint group) {
    if (group < header[WORKGROUPS]) return header[FIRST_WORKGROUP] + group * WORKGROUP_WORDS;
    is_too_large = true;
    return 0;
}

void fence() {
    if (NEEDS_FENCES) memoryBarrierBuffer();
}

uint peek(uint word) { return atomicLoad(shadow[word], gl_ScopeDevice, 0, 0); }
void poke(uint word, uint value) { atomicStore(shadow[word], value, gl_ScopeDevice, 0, 0); }
