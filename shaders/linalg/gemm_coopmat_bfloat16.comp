// bfloat16 GEMM on tensor cores. It has a file of its own, since an older glslang leaves it out.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma needs GL_EXT_bfloat16
#extension GL_EXT_bfloat16 : require
#define QUANTIZED 0
#define half_t bfloat16_t
#include "coopmat.glsl"
