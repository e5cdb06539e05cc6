"""Contraction in the compiled core: planning its kernels, and running them."""

from ._engine import CpuEngine
from ._plan import run

__all__ = ["CpuEngine", "run"]
