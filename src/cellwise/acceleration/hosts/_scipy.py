"""The hooks on ``scipy.linalg``.

Its dtypes, layouts and containers differ between functions and releases. So SciPy computes one cell
of each call that is taken, and the results of the batch are given that form. Its errors and
warnings name cells by their place in the batch, so a call with any unusual cell is left whole.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

from ..._model._typing import Array
from .._hooks import Hooks
from .._verdicts import Left, Verdict, require
from ._numpy_layouts import copied
from ._numpy_linalg import all_finite
from ._scipy_functions import FUNCTIONS, LEAST_CELLS, Batch

_LEAST_CELLS_OF_COMPILED_LOOPS = {"inv": 256, "solve": 256, "sqrtm": 256, "det": 128}

# They allow SciPy to do something, or choose among its algorithms.
_PERMISSIONS = ("check_finite", "overwrite_a", "overwrite_b")
_DRIVERS = ("driver", "lapack_driver")


class _Handler:
    def __init__(self, ours: Callable[..., list[Array]], function: Callable[..., Any]) -> None:
        self._ours, self._function = ours, function
        self._signature = inspect.signature(function)
        self._known = inspect.signature(ours).parameters

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            bound = self._signature.bind(*args, **kwargs).arguments
        except TypeError:
            return Verdict.INVALID
        given = {name: x for name, x in bound.items() if self._matters(name, x)}
        options = {name: x for name, x in given.items() if name in self._known}
        require(given.keys() - options.keys() <= {*_DRIVERS}, Verdict.OPTION)
        batch = Batch()
        with np.errstate(all="ignore"):
            results = self._ours(batch, **options)
        require(all_finite(*batch.arrays, *results), Verdict.UNUSUAL)
        # SciPy does overwrite a single matrix when it may, and programs count on that.
        require(batch.shape or not any(bound.get(x) for x in _PERMISSIONS[1:]), Verdict.OPTION)
        try:
            sample = self._function(**{name: batch.first_cell(x) for name, x in given.items()})
        except Exception:
            raise Left(Verdict.INVALID) from None
        if not isinstance(sample, tuple | list):
            return _in_form_of(sample, results[0], batch)
        return type(sample)(_in_form_of(*pair, batch) for pair in zip(sample, results, strict=True))

    def _matters(self, name: str, value: Any) -> bool:
        default = self._signature.parameters[name].default
        is_default = value is default or (type(value) is type(default) and value == default)
        return not is_default and name not in _PERMISSIONS


def _in_form_of(sample: Any, result: Array, batch: Batch) -> Any:
    rank = len(batch.shape)
    require(np.shape(sample)[rank:] == result.shape[rank:], Verdict.OPTION)
    if not isinstance(sample, np.ndarray):
        return type(sample)(result)
    # The sample's cell may have real eigenvectors, where another has not.
    dtype = np.result_type(sample, 1j) if np.iscomplexobj(result) else sample.dtype
    # The sample has one cell, and so tells only of a cell's own axes. Those of the batch are first.
    cell = sample.reshape(sample.shape[rank:])
    if cell.ndim < 2 or cell.flags.c_contiguous or cell.strides[0] > cell.strides[1]:
        return np.asarray(result, dtype, order="C")
    return copied(result, dtype, (*range(rank), rank + 1, rank))


HOOKS = Hooks(scipy)
for _name, _ours in FUNCTIONS.items():
    _least = _LEAST_CELLS_OF_COMPILED_LOOPS.get(_name, LEAST_CELLS)
    _ranks = (2, 1, 2) if _name == "lu_solve" else (2,)
    HOOKS.add(f"linalg.{_name}", partial(_Handler, _ours), _ranks, _least)
for _name in ("lu", "schur", "null_space", "orthogonal_procrustes"):  # For the report alone.
    HOOKS.add(f"linalg.{_name}")
