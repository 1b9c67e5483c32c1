// How the threads of a workgroup divide the copy of a K slice into shared memory.

// The (column, row) of the `index`-th vector that one of `count` threads takes from a matrix,
// `width` vectors across. Neighbouring threads take neighbouring vectors, so that they coalesce.
uvec2 dealt_position(uint index, uint thread, uint count, uint width) {
    // In the usual case a thread stays in one column, which the compiler should see.
    if (count % width == 0) return uvec2(thread % width, thread / width + index * (count / width));
    uint number = thread + index * count;
    return uvec2(number % width, number / width);
}

uvec2 load_position(uint load, uint width) {
    return dealt_position(load, gl_LocalInvocationID.x, THREADS, width);
}

// The same as (row of `a` or column of `b`, k), in a slice of `extent` by TILE_K elements. Its
// vectors have `length` elements, and run either along K or across it.
uvec2 vector_position(uint load, uint length, uint extent, bool along_k) {
    uvec2 at = load_position(load, (along_k ? TILE_K : extent) / length) * uvec2(length, 1);
    return along_k ? at.yx : at;
}
