"""Turns a Python function of arrays into an expression that native code can run.

`trace` gives an `Expression`, and `lower` turns one into the `Program` that the CPU interprets and
CUDA compiles.
"""

from ._expression import (
    Expression,
    Node,
    Untraceable,
    irrational,
    is_unrounded,
    polynomial,
    sigmoid,
)
from ._lowering import Program, lower, machine_type
from ._machine import Instruction
from ._symbol import trace
from ._typing import Promotion, promotion_of
