"""Contraction on CUDA: choosing a kernel of cpp/cuda/contraction.hpp, and generating its body."""

from ._engine import CudaEngine

__all__ = ["CudaEngine"]
