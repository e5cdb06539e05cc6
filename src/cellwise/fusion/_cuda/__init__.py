"""A graph as CUDA kernels: a thread or a team for each cell, after one for what all share."""

from ._enqueuer import FusedEnqueuer, source
from ._limits import why_not

__all__ = ["FusedEnqueuer", "source", "why_not"]
