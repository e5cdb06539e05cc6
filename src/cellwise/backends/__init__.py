"""The ways to run a problem: kernels on the CPU or on CUDA, and array code."""
