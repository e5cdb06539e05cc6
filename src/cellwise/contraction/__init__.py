"""Tensor contraction with a fused epilogue. ``docs/architecture.md`` describes the stages."""

from ._functions import contract, einsum

__all__ = ["contract", "einsum"]
