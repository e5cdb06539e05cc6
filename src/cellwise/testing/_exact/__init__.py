"""Evaluating a traced function in mpmath. Nothing here imports mpmath before the first call.

| File | Job |
|---|---|
| `_calls.py` | `exact` and `slopes`: checks, the trace, the limit on work, and failed cells |
| `_precision.py` | Runs each cell at rising precisions until two agree, and rounds it |
| `_evaluation.py` | Walks a graph, on object arrays |
| `_numbers.py`, `_real.py`, `_complex.py` | IEEE's arithmetic at any precision |
| `_operations.py` | A function for each operation, from `_systems`, `_spectra`, `_schur` |
"""

from ._calls import Untraceable, exact, slopes

__all__ = ["Untraceable", "exact", "slopes"]
