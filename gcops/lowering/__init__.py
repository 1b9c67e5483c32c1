"""From an operator to a schedule of dispatches. Nothing here calls Vulkan."""
