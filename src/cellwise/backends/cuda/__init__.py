"""Generating, compiling and launching CUDA kernels. CuPy is imported only to compile or launch."""

__all__: list[str] = []
