"""Contraction in the compiled core: planning its kernels, and running them."""

from ._engine import CpuEngine, suits_blas
from ._plan import run

__all__ = ["CpuEngine", "run", "suits_blas"]
