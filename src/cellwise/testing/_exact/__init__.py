"""Evaluating a traced function in mpmath. Nothing here imports mpmath before the first call.

| File | Job |
|---|---|
| `_calls.py`, `_work.py` | `exact` and `slopes`: checks, the trace, and failed cells |
| `_precision.py` | Runs each cell at rising precisions until two agree, and rounds it |
| `_slopes.py` | Difference quotients |
| `_evaluation.py`, `_nodes.py` | Walk a graph, on object arrays |
| `_numbers.py`, `_real.py`, `_tails.py`, `_complex.py` | IEEE's arithmetic at any precision |
| `_operations.py` | The table of operations, and what they do with NaN and empty cells |
| `_systems.py`, `_spectra.py`, `_schur.py`, `_general.py`, `_norms.py` | Their algorithms |
| `_matrices.py` | The vectors and matrices that those compute with |
"""

from ._calls import exact, require_mpmath, slopes

__all__ = ["exact", "require_mpmath", "slopes"]
