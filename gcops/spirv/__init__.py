"""Shaders: compiling GLSL, and reading and editing SPIR-V. Nothing here calls Vulkan."""
