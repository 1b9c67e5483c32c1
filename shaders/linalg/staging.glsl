// How the threads of a workgroup divide the copy of a K slice into shared memory.

// The (column, row) of this thread's `load`-th vector, in a slice that is `width` vectors across.
// Neighbouring threads take neighbouring vectors, so that their loads coalesce.
uvec2 load_position(uint load, uint width) {
    uint thread = gl_LocalInvocationID.x;
    return uvec2(thread % width, thread / width + load * (THREADS / width));
}
