"""Matrix products and convolutions, on one GEMM core."""
