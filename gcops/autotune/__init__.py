"""`gcops tune`: measures the GEMM tiles on a device, and refits their cost model."""
