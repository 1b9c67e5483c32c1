// Fused element-wise kernel: evaluates an expression of up to four broadcast inputs. A thread
// computes ITEMS vectors, each of WIDTH elements that follow one another in the result. A vector
// may run on into the next row, so that dense operands take vector loads whatever the row length.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 I32 U32 I64 U64 I32X2 U32X2 F32_OF_I64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x = 128) in;
layout(constant_id = 0) const uint INPUTS = 1;
layout(constant_id = 1) const uint RANK = 1;
layout(constant_id = 2) const uint WIDTH = 1;  // 1 or 4, or as many as make 16 bytes
layout(constant_id = 3) const uint ITEMS = 1;
layout(constant_id = 4) const bool CROSSES_ROWS = false;  // a vector may
layout(constant_id = 5) const bool HAS_TAIL = false;      // elements after the last whole vector
layout(constant_id = 6) const uint TILE_ROWS = 1;         // see tiles.glsl
// Masks with one bit for each input, then one for the result.
layout(constant_id = 7) const uint DENSE = 0;        // its elements lie in the order of the indices
layout(constant_id = 8) const uint VECTORIZED = 0;   // each vector is contiguous and aligned
layout(constant_id = 9) const uint BROADCAST = 0;    // each vector repeats one element
layout(constant_id = 10) const uint TRANSPOSED = 0;  // it runs along axis 1, and so do its vec4s

const uint THREADS = gl_WorkGroupSize.x;

INPUT(0, a)
INPUT(1, b)
INPUT(2, c)
INPUT(3, d)
INPUT(4, literals)
OUTPUT(5, result)
#include "expression.glsl"

// Axes run from the innermost outwards.
layout(push_constant) uniform Arguments {
    uvec4 shape;
    ivec4 a_strides, b_strides, c_strides, d_strides, result_strides;
    uint a_offset, b_offset, c_offset, d_offset, result_offset, count;
};

#define EACH_ITEM [[unroll]] for (uint item = 0; item < ITEMS; ++item)
#define EACH_LANE [[unroll]] for (uint lane = 0; lane < WIDTH; ++lane)
#define EACH_VEC4 [[unroll]] for (uint n = 0; n < WIDTH / 4; ++n)

// An element's index in the result, and its coordinates.
struct Place {
    uint index;
    uvec4 position;
};

Place locate(uint index) { return Place(index, coordinates_of(index, shape, RANK)); }

// The next element of a vector, by an increment with carries, which needs no division.
Place next(Place place) {
    ++place.index;
    ++place.position.x;
    [[unroll]] for (uint axis = 0; axis < (CROSSES_ROWS ? RANK - 1 : 0); ++axis) {
        bool carries = place.position[axis] == shape[axis];
        place.position[axis] = carries ? 0 : place.position[axis];
        place.position[axis + 1] += uint(carries);
    }
    return place;
}

bool is_set(uint mask, uint operand) { return (mask >> operand & 1) != 0; }

#define ADDRESS(operand, x, place) \
    (x##_offset + (is_set(DENSE, operand) ? place.index : offset_of(place.position, x##_strides)))

value4 inputs[ITEMS * WIDTH];  // of each element

#define FETCH(operand, x)                                                                      \
    value element_of_##x(Place place) {                                                        \
        if (operand >= INPUTS) return from_int(0);                                             \
        return load_##x(ADDRESS(operand, x, place));                                           \
    }                                                                                          \
    void fetch_##x(uint item, Place place) {                                                   \
        if (is_set(TRANSPOSED, operand)) return;                                               \
        if (WIDTH == 1 || operand >= INPUTS || !is_set(VECTORIZED, operand)) {                 \
            EACH_LANE {                                                                        \
                inputs[item * WIDTH + lane][operand] = element_of_##x(place);                  \
                if (!is_set(BROADCAST, operand)) place = next(place);                          \
            }                                                                                  \
            return;                                                                            \
        }                                                                                      \
        uint at = ADDRESS(operand, x, place);                                                  \
        uvec4 words = uvec4(0);                                                                \
        if (WIDTH > 4) words = load_vector_##x(WIDTH * size_of(x##_DTYPE), at / WIDTH);        \
        EACH_VEC4 {                                                                            \
            Bits4 bits = WIDTH > 4 ? narrow_vec4_of(x##_DTYPE, words, n) : load_bits4_##x(at); \
            value4 values = from_bits(x##_DTYPE, bits);                                        \
            [[unroll]] for (uint lane = 0; lane < 4; ++lane) {                                 \
                inputs[item * WIDTH + 4 * n + lane][operand] = values[lane];                   \
            }                                                                                  \
        }                                                                                      \
    }
FETCH(0, a)
FETCH(1, b)
FETCH(2, c)
FETCH(3, d)

#include "tiles.glsl"

// The result is vectorized unless WIDTH is 1.
void evaluate_vector(uint item, Place place) {
    uvec2 bits[WIDTH];
    EACH_LANE bits[lane] = to_bits(result_DTYPE, evaluate(inputs[item * WIDTH + lane]));

    uint at = ADDRESS(INPUTS, result, place);
    uvec4 words = uvec4(0);
    EACH_VEC4 {
        Bits4 four = bits4_of(bits[4 * n], bits[4 * n + 1], bits[4 * n + 2], bits[4 * n + 3]);
        if (WIDTH == 4) store_bits4_result(at, four);
        if (WIDTH > 4) words = with_narrow_vec4(result_DTYPE, words, n, four);
    }
    if (WIDTH == 1) store_bits_result(at, bits[0]);
    if (WIDTH > 4) store_vector_result(WIDTH * size_of(result_DTYPE), at / WIDTH, words);
}

void evaluate_element(Place place) {
    value4 operands = value4(element_of_a(place), element_of_b(place), element_of_c(place),
                             element_of_d(place));
    store_result(ADDRESS(INPUTS, result, place), evaluate(operands));
}

// False if this thread's vector lies past an edge. If its first does, all do.
bool find_vector(uint item, out Place place) {
    if (TILED) {
        place = Place(0, corner + uvec4(vector_in_tile(item), 0, 0));
        return all(lessThan(place.position.xy, shape.xy));
    }
    uint vector = (group_index() * ITEMS + item) * THREADS + gl_LocalInvocationID.x;
    place = locate(vector * WIDTH);
    return vector < count / WIDTH;
}

void main() {
    if (TILED && !find_tile()) return;
    Place places[ITEMS];
    bool exists[ITEMS];
    EACH_ITEM exists[item] = find_vector(item, places[item]);
    // All loads are issued before the first evaluation, so that their latencies overlap.
    if (exists[0]) {
        EACH_ITEM {
            // A thread loads only where it stores, so the result may replace an input.
            Place place = exists[item] ? places[item] : places[0];
            fetch_a(item, place);
            fetch_b(item, place);
            fetch_c(item, place);
            fetch_d(item, place);
        }
    }
    fetch_tile_a();
    fetch_tile_b();
    fetch_tile_c();
    fetch_tile_d();
    EACH_ITEM {
        if (exists[item]) evaluate_vector(item, places[item]);
    }
    // One more workgroup takes the tail, with a thread for each element.
    uint vectors = count / WIDTH;
    uint in_tail = thread_index() - ceil_div(vectors, THREADS * ITEMS) * THREADS;
    if (HAS_TAIL && in_tail < count % WIDTH) evaluate_element(locate(vectors * WIDTH + in_tail));
}
