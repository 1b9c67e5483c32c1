// Every shader includes this first. It brings the extensions, tensors and the grid.
#extension GL_EXT_control_flow_attributes : require

// The NARROW variant says how a shader reaches 8- and 16-bit elements.
#define NONE 0    // it has none
#define NATIVE 1
#define PACKED 2  // as fields of 32-bit words, on a device with no such storage

#if NARROW == NATIVE
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#endif

#if SUBGROUPS
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
#endif

#include "grid.glsl"
#include "storage.glsl"
#include "value.glsl"
#include "tensor.glsl"
