"""Derivative rules, each written once for torch and JAX, and for forward and reverse mode.

A rule says how the results change with the inputs, in terms of a `Change`. Its constants are
computed with cellwise's own operations, so differentiating again gives the higher orders.
"""

__all__: list[str] = []
