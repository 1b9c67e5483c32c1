// VK_NV_cooperative_matrix2: matrices that a whole workgroup holds, loaded straight from buffers.
// Include it in place of common.glsl.
#extension GL_KHR_cooperative_matrix : require
#extension GL_NV_cooperative_matrix2 : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define NARROW NATIVE
#include "common.glsl"

#define Matrix(type, rows, columns, use) coopmat<type, gl_ScopeWorkgroup, rows, columns, use>

// Reads zero outside its dimensions, and writes nothing there.
#define Clamped tensorLayoutNV<2, gl_CooperativeMatrixClampModeConstantNV>

// Offsets and pitches are multiples of 8 halves. The mask proves that to the compiler, which then
// uses vector loads.
uint aligned(uint halves) { return halves & ~7u; }

#define ROW_MAJOR(blank, rows, columns, pitch) \
    setTensorLayoutStrideNV(setTensorLayoutDimensionNV(blank, rows, columns), aligned(pitch), 1)
#define CLAMPED(rows, columns, pitch) \
    ROW_MAJOR(createTensorLayoutNV(2, gl_CooperativeMatrixClampModeConstantNV), rows, columns, pitch)
#define UNCLAMPED(rows, columns, pitch) ROW_MAJOR(createTensorLayoutNV(2), rows, columns, pitch)
