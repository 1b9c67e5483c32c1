// Tests the elements of `x`, which is dense and starts its binding. A workgroup takes a part of it,
// a tile at a time.

const uint ITEMS = 16;  // consecutive elements, for each thread
const uint TILE = THREADS * ITEMS;

// It looks at the bits, so a denormal counts on every device.
bool is_nonzero(uvec2 bits) {
    const uint sign = kind_of(x_DTYPE) == KIND_FLOAT ? 1u << (width_of(x_DTYPE) - 1) : 0;
    return (size_of(x_DTYPE) == 8 ? bits.x | bits.y & ~sign : bits.x & ~sign) != 0;
}

// A bit for each of a thread's elements.
uint load_flags(uint first, uint end) {
    uint flags = 0;
    if (first + ITEMS <= end && size_of(x_DTYPE) == 1) {
        // The sum sets the top bit of each nonzero byte, and the product gathers those bits.
        uvec4 words = x_by16[first / 16];
        uvec4 tops = (words | (words & 0x7F7F7F7Fu) + 0x7F7F7F7Fu) & 0x80808080u;
        uvec4 nibbles = tops * 0x00204081u >> 28 << uvec4(0, 4, 8, 12);
        flags = nibbles.x | nibbles.y | nibbles.z | nibbles.w;
    } else if (first + ITEMS <= end) {
        [[unroll]] for (uint vector = 0; vector < ITEMS; vector += 4) {
            Bits4 bits = load_bits4_x(first + vector);
            [[unroll]] for (uint n = 0; n < 4; ++n) {
                flags |= uint(is_nonzero(bits_at(bits, n))) << (vector + n);
            }
        }
    } else {
        for (uint at = first; at < end; ++at) {
            flags |= uint(is_nonzero(load_bits_x(at))) << (at - first);
        }
    }
    return flags;
}
