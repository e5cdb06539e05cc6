"""Users' own C++ and CUDA kernels: `cw.native`."""

__all__: list[str] = []
