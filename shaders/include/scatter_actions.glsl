// What shaders/indexing/scatter.comp does with each update.

const uint SCATTER_CLAIM = 0;  // makes it the writer of its place, unless a later update is
const uint SCATTER_ENTER = 1;  // does the same in a hash table
const uint SCATTER_STORE = 2;  // stores its value, if the hash table says that it is the writer

// Atomics: a sum of 32- or 64-bit integers, and an extreme of any 32-bit dtype.
const uint SCATTER_ADD = 3;
const uint SCATTER_MAX = 4;
const uint SCATTER_MIN = 5;
