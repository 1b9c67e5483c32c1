"""Tensor infos, arrays, operators and backends. Nothing here calls Vulkan."""
