"""A graph as CUDA kernels: a thread for each cell, after one thread for the work that all share."""

from ._enqueuer import FusedEnqueuer, source
from ._limits import why_not

__all__ = ["FusedEnqueuer", "source", "why_not"]
