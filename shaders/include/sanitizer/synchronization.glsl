// Each invocation's logical clock, and what orders one invocation's accesses before another's.
//
// An epoch is the time between two workgroup barriers. Within it, a step ends at each subgroup
// barrier, and at each fence in a shader that has atomics.

const uint STEP_BITS = HAS_STEPS ? 5 : 0;
const uint LAST_STEP = (1 << STEP_BITS) - 1;

// How far a fence makes writes visible.
const uint FENCE_WORKGROUP = 1;
const uint FENCE_DEVICE = 2;

uint epoch, step;
uint fenced_clock;  // at the latest fence
uint own_subgroup;  // from 1, in a shader that has subgroup barriers
uvec2 expected_arrivals;  // at the next barrier, and at the one after

struct Accessor {
    uint group, epoch, thread, step;
    uint access;  // numbers the instruction, from 1
};

uint clock_of(uint epoch, uint step) { return epoch << STEP_BITS | min(step, LAST_STEP); }

// Each barrier in the code has its own weight, so that invocations at different ones don't add up.
uint weight_of(uint site) { return site * 0x9E3779B1u | 1; }

void before_barrier(const uint site) {
    uint state = state_of(group_number());
    if (state != 0) {
        poke(state + LATEST_BARRIER, site);
        fence();
        atomicAdd(shadow[state + ARRIVALS + epoch % 2], weight_of(site));
    }
    fence();
}

// This counter can't change until all invocations have passed the next barrier too.
void after_barrier(const uint site) {
    fence();
    uint state = state_of(group_number());
    uint expected = expected_arrivals.x + THREADS * weight_of(site);
    bool diverges = state != 0 && peek(state + ARRIVALS + epoch % 2) != expected;
    find_if(diverges, DIVERGENT_BARRIER, site, uvec4(0));
    expected_arrivals = uvec2(expected_arrivals.y, expected);
    ++epoch;
    step = 0;
}

// At an invocation's end. Those that wait for it may never get past their barrier to say so.
void check_none_waits() {
    uint state = state_of(group_number());
    if (state == 0 || peek(state + ARRIVALS + epoch % 2) == expected_arrivals.x) return;
    fence();
    find_if(true, DIVERGENT_BARRIER, peek(state + LATEST_BARRIER), uvec4(0));
}

void note_subgroup() {
    own_subgroup = gl_SubgroupID + 1;
    uint state = state_of(group_number());
    if (state != 0) poke(state + SUBGROUP_OF + gl_LocalInvocationIndex, own_subgroup);
}

// Lanes that have passed different numbers of such barriers agree again.
void after_subgroup_barrier() { step = subgroupMax(step) + 1; }

void note_fence(const uint reach) {
    fenced_clock = clock_of(epoch, ++step);
    uint state = state_of(group_number());
    if (state == 0) return;
    atomicMax(shadow[state + FENCE_REACH], reach);
    atomicMax(shadow[state + FENCED_EPOCHS], epoch + 1);
}

// Before an atomic write. It publishes this invocation's accesses up to its latest fence, and its
// workgroup's in the earlier epochs that a fence has covered.
void note_release() {
    uint state = state_of(group_number());
    if (state == 0) return;
    poke(state + RELEASED_CLOCK + gl_LocalInvocationIndex, fenced_clock);
    atomicMax(shadow[state + RELEASED_EPOCHS], min(peek(state + FENCED_EPOCHS), epoch));
    fence();
}

// After an atomic whose result is used.
void note_acquire() {
    uint state = state_of(group_number());
    if (state != 0) poke(state + ACQUIRED, 1);
    fence();
}

// For an access that no workgroup barrier has ordered. Any acquire counts as seeing any release:
// which value an atomic read is not followed.
bool is_ordered_by_steps(Accessor other, bool is_atomic) {
    uint own = state_of(group_number()), theirs = state_of(other.group);
    if (own == 0 || theirs == 0) return true;
    bool shares_subgroup = own == theirs && own_subgroup != 0 &&
                           peek(own + SUBGROUP_OF + other.thread) == own_subgroup;
    if (shares_subgroup && other.step < min(step, LAST_STEP)) return true;

    bool is_fenced = peek(theirs + FENCE_REACH) >= (own == theirs ? FENCE_WORKGROUP : FENCE_DEVICE);
    bool may_be_released = is_fenced && peek(own + ACQUIRED) != 0;
    if (other.step == LAST_STEP && (shares_subgroup || may_be_released)) {
        is_too_large = true;
        return true;
    }
    uint released = max(peek(theirs + RELEASED_CLOCK + other.thread),
                        clock_of(peek(theirs + RELEASED_EPOCHS), 0));
    // The atomic that releases comes after the fence, and is seen too: the counter may be reset.
    bool is_released = is_atomic ? released != 0 : clock_of(other.epoch, other.step) < released;
    return may_be_released && is_released;
}
