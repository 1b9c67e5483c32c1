// float16 flash attention through VK_KHR_cooperative_matrix.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma needs GL_KHR_cooperative_matrix
#define half_t float16_t
#define WEIGHT_PIECES 1
#include "flash_attention_coopmat.glsl"
