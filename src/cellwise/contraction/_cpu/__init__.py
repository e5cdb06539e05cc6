"""Contraction in the compiled core: planning its kernels, and running them."""

from ._engine import CpuEngine, suits_blas

__all__ = ["CpuEngine", "suits_blas"]
