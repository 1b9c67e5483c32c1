// Race detection that does not depend on timing, with nothing but 32-bit atomics.
//
// An access packs who makes it, and when, into a token: workgroup, epoch, invocation, step, access.
// For each of writes, reads and atomics, a cell keeps two maxima: of the tokens, and of the tokens
// with their workgroup and invocation inverted. Those are the highest and the lowest accessor of
// the latest epoch, so if there was anyone else, one of the two shows it. An access enters its own
// token before it looks at the others, so of two accesses at least one sees the other.

const uint ACCESS_WRITE = 0;
const uint ACCESS_READ = 1;
const uint ACCESS_ATOMIC = 2;
const uint ACCESS_ATOMIC_LOAD = 3;  // conflicts only with plain writes, and leaves no token

// A cell's stamp has the clock of its latest write, then a hash of that value, then one flag.
const uint CLOCK_BITS = 16;
const uint HASH_MASK = 0xFFFE;  // a hash of all ones says that two values were written at one clock
const uint HAD_OTHER_VALUE = 1;  // at any clock

// Where a token's fields begin.
struct Format {
    uint step, thread, epoch, group;
};

Format format_of(uint access_bits, uint group_bits) {
    uint thread = access_bits + STEP_BITS, epoch = thread + THREAD_BITS;
    // A few epochs matter more than the last workgroups of a huge dispatch.
    uint epoch_bits = max(32 - min(epoch + group_bits, 32), HAS_BARRIERS ? 2 : 0);
    uint group = min(epoch + min(epoch_bits, CLOCK_BITS - STEP_BITS), 31);
    return Format(access_bits, thread, epoch, group);
}

uint field(uint token, uint first, uint end) { return (token & (1 << end) - 1) >> first; }

Accessor accessor_of(Format format, uint token) {
    return Accessor(token >> format.group, field(token, format.epoch, format.group),
                    field(token, format.thread, format.epoch),
                    field(token, format.step, format.thread), field(token, 0, format.step));
}

struct Access {
    uint site, how;
    Format format;
    uint token;
    bool is_shared;
    bool has_own_epoch;  // if not, the field has overflowed, and many epochs look alike
    uint stamp;
};

Access access_at(uint site, uint number, uint how, Format format, bool is_shared, uint hash) {
    uint last_epoch = field(~0u, format.epoch, format.group);
    bool has_own_epoch = !HAS_BARRIERS || epoch < last_epoch;
    uint now = min(epoch, last_epoch), group = is_shared ? 0 : group_number();
    uint who = group << format.group | gl_LocalInvocationIndex << format.thread;
    uint token = who | now << format.epoch | min(step, LAST_STEP) << format.step | number;
    uint short_hash = clamp(hash >> CLOCK_BITS & HASH_MASK, 2, HASH_MASK - 2);
    uint stamp = clock_of(now, step) << 32 - CLOCK_BITS | short_hash;
    return Access(site, how, format, token, is_shared, has_own_epoch, stamp);
}

uint inverted(Format format, uint token) {
    return token ^ (~0u << format.group | (1 << format.epoch) - (1 << format.thread));
}

// The `n`-th of a cell's tokens, or 0.
uint token_at(Access access, uint cell, uint n) {
    uint token = peek(cell + 1 + n);
    return n % 2 == 1 && token != 0 ? inverted(access.format, token) : token;
}

// Whether `token` is another invocation's, with no workgroup barrier between it and this access.
bool is_concurrent(Access access, uint token) {
    uint differing = token ^ access.token;
    bool in_other_group = differing >> access.format.group != 0;
    bool in_same_epoch = differing >> access.format.epoch == 0;
    bool in_other_thread = differing >> access.format.thread != 0;
    return token != 0 && (in_other_group || in_same_epoch && in_other_thread);
}

// Whether `writer` stored the value that this access stores. `earlier` is the stamp that it met.
bool wrote_the_same(Access access, uint cell, uint writer, uint earlier) {
    Format format = access.format;
    uint differing = writer ^ access.token;
    bool at_same_clock =
        differing >> format.epoch == 0 && field(differing, format.step, format.thread) == 0;
    uint latest = peek(cell);
    if (((latest ^ access.stamp) & HASH_MASK) != 0) return false;
    // No barrier orders two workgroups, so each value that either wrote counts.
    if (differing >> format.group != 0) return (latest & HAD_OTHER_VALUE) == 0;
    return at_same_clock || earlier == 0 || ((earlier ^ access.stamp) & HASH_MASK) == 0;
}

// Returns the stamp that was there before.
uint enter_stamp(uint cell, uint stamp) {
    uint earlier = atomicMax(shadow[cell], stamp), differing = earlier ^ stamp;
    if (earlier != 0 && (differing & (HASH_MASK | HAD_OTHER_VALUE)) != 0) {
        bool is_mixed = differing >> 32 - CLOCK_BITS == 0 && (differing & HASH_MASK) != 0;
        atomicMax(shadow[cell], max(earlier, stamp) | HAD_OTHER_VALUE | (is_mixed ? HASH_MASK : 0));
    }
    fence();
    return earlier;
}

// For a concurrent `token` of a conflicting `kind`.
void judge(Access access, uint cell, uint position, uint token, uint kind, uint earlier_stamp) {
    Accessor other = accessor_of(access.format, token);
    if (access.is_shared) other.group = group_number();
    if (other.group == group_number() && !access.has_own_epoch) {
        is_too_large = true;
        return;
    }
    if (HAS_STEPS && is_ordered_by_steps(other, kind == ACCESS_ATOMIC)) return;
    bool both_write = access.how == ACCESS_WRITE && kind == ACCESS_WRITE;
    if (both_write && wrote_the_same(access, cell, token, earlier_stamp)) return;
    find_if(true, RACE, access.site, uvec4(position, other.access, other.group, other.thread));
}

// Enters an access in one cell and looks for a race. Returns whether the cell had been written.
bool touch(Access access, uint cell, uint position) {
    uint how = access.how, earlier_stamp = 0, earlier_token = 0;
    if (how == ACCESS_WRITE) earlier_stamp = enter_stamp(cell, access.stamp);
    if (how != ACCESS_ATOMIC_LOAD) {
        earlier_token = atomicMax(shadow[cell + 1 + 2 * how], access.token);
        atomicMax(shadow[cell + 2 + 2 * how], inverted(access.format, access.token));
    }
    fence();

    bool was_written = how == ACCESS_ATOMIC && earlier_token != 0;
    uint suspects = 0;
    [[unroll]] for (uint n = 0; n < CELL_WORDS - 1; ++n) {
        uint kind = n / 2;
        if (kind == how && how != ACCESS_WRITE) continue;
        uint token = token_at(access, cell, n);
        was_written = was_written || kind != ACCESS_READ && token != 0;
        bool conflicts = how != ACCESS_ATOMIC_LOAD || kind == ACCESS_WRITE;
        suspects |= uint(conflicts && is_concurrent(access, token)) << n;
    }
    // The rare path stays one loop, since every access in the shader gets a copy of it.
    [[dont_unroll]] for (; suspects != 0; suspects &= suspects - 1) {
        uint n = findLSB(suspects), token = token_at(access, cell, n);
        if (!is_concurrent(access, token)) continue;
        judge(access, cell, position, token, n / 2, earlier_stamp);
    }
    return was_written;
}

// For `count` scalars from `first` on, in the variable that starts at `variable`. Returns a bit for
// each of the first 32 that was never written.
uint access_shared(const uint site, const uint number, const uint how, const uint variable,
                   const uint first, const uint count, const uint hash) {
    uint state = state_of(group_number()), unwritten = 0;
    if (state == 0) return 0;
    Access access = access_at(site, number, how, format_of(SHARED_ACCESS_BITS, 0), true, hash);
    uint n = 0;
    [[dont_unroll]] do {
        uint cell = state + FIRST_SHARED_CELL + (variable + first + n) * CELL_WORDS;
        if (!touch(access, cell, first + n) && n < 32) unwritten |= 1 << n;
    } while (count > 1 && ++n < count);
    return unwritten;
}

void access_buffer(const uint site, const uint number, const uint how, const uint binding,
                   const uint first_byte, const uint bytes, const uint hash) {
    Binding bound = binding_at(binding);
    if (bound.first_cell == 0) return;
    uvec3 groups = gl_NumWorkGroups;
    Format format = format_of(BUFFER_ACCESS_BITS, findMSB(groups.x * groups.y * groups.z - 1) + 1);
    uint n = first_byte / CELL_BYTES, count = bytes / CELL_BYTES, end = n + count;
    if (end > bound.cells || group_number() >> 32 - format.group != 0) {
        is_too_large = true;
        return;
    }
    Access access = access_at(site, number, how, format, false, hash);
    [[dont_unroll]] do {
        touch(access, bound.first_cell + n * CELL_WORDS, n * CELL_BYTES);
    } while (count > 1 && ++n < end);
}

// A subgroup loads or stores a cooperative matrix together. Its lanes take the rows in turn.

uint access_shared_rows(const uint site, const uint number, const uint how, const uint variable,
                        const uint first, const uint count, const uint rows, const uint stride,
                        const uint hash) {
    uint unwritten = 0, lanes = subgroupAdd(1);
    for (uint row = subgroupExclusiveAdd(1); row < rows; row += lanes) {
        unwritten |= access_shared(site, number, how, variable, first + row * stride, count, hash);
    }
    return unwritten;
}

void access_buffer_rows(const uint site, const uint number, const uint how, const uint binding,
                        const uint first_byte, const uint bytes, const uint rows, const uint stride,
                        const uint hash) {
    uint lanes = subgroupAdd(1);
    for (uint row = subgroupExclusiveAdd(1); row < rows; row += lanes) {
        access_buffer(site, number, how, binding, first_byte + row * stride, bytes, hash);
    }
}
