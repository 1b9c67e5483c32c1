"""Running under the Khronos validation layer."""
