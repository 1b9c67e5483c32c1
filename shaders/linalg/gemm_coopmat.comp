// float16 GEMM on tensor cores. In the QUANTIZED variant `b` is packed.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma needs GL_KHR_cooperative_matrix
#pragma variants QUANTIZED 0 1
#define half_t float16_t
#include "coopmat.glsl"
