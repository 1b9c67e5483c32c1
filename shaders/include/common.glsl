// Every shader includes this first. It brings the extensions, tensors and the grid.
#extension GL_EXT_control_flow_attributes : require

#if NARROW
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
