"""Descriptors, operators and their plans. Nothing here calls Vulkan."""
