"""Matrix multiplication, and the GEMM kernels that convolution shares."""
