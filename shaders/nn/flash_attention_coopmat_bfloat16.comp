// bfloat16 flash attention through VK_KHR_cooperative_matrix. One bfloat16 would round a weight as
// coarsely as the result, so each is the sum of two.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma needs GL_EXT_bfloat16
#extension GL_EXT_bfloat16 : require
#define half_t bfloat16_t
#define WEIGHT_PIECES 2
#include "flash_attention_coopmat.glsl"
