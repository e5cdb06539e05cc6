"""Running a routine that is written in Python on arrays: the reference's, or the library's."""

import functools
from collections.abc import Callable
from typing import Any

import array_api_compat
import numpy as np

from .._model._binding import Binding
from .._model._shapes import Form, Shapes
from .._model._typing import Array, Arrays, Outcome, Shape
from ..frameworks._adapter import Adapter
from ..reference._cells import place
from ._pieces import Index, cut_into_pieces, piece_of
from ._problem import Fit, Problem, Runner

_SURELY_FITS = 2**28  # Bytes.


def prepare(
    problem: Problem,
    binding: Binding,
    routine: Callable[..., Arrays],
    streams: bool,
    splits: bool = True,
    attempts: bool = False,
) -> Fit:
    """Wrap a routine of the inputs with the conversions, the pieces and the mask of failures."""
    adapter, specs, inputs = problem.adapter, problem.specs, binding.signature.inputs
    xp, can_fail = adapter.xp, problem.failure is not None
    given = [adapter.dtype(binding.computing_type_of(argument)) for argument in inputs]
    wanted = [*map(adapter.dtype, problem.dtypes)]
    on_host = all(spec.device_type == "cpu" and not spec.traced for spec in specs)
    # A framework that records or differentiates array code would keep what every piece computes.
    plain = all(spec.obstacle is None and not spec.traced for spec in specs)
    # But JAX differentiates nothing that it is already compiling for a GPU.
    compiling = all(spec.obstacle is None and spec.device_type == "cuda" for spec in specs)
    looped = compiling and not plain and adapter.compiles_loops
    ranks = [len(argument.axes) for argument in inputs]

    # Known once for the plan, so that a call with the right dtypes need not look at its inputs.
    pairs = zip(specs, inputs, strict=True)
    typed = plain and all(
        x.dtype == binding.computing_type_of(argument) and not (x.is_number or x.needs_copy)
        for x, argument in pairs
    )

    def converted(x: Array, dtype: Any) -> Array:
        x = np.asarray(x) if isinstance(x, np.generic) else x
        return x if plain and x.dtype is dtype else xp.astype(x, dtype, copy=False)

    def compute(arrays: Arrays) -> list[Array]:
        """The results, and then the mask of the failed cells, or None for none, if any can fail."""
        arrays = arrays if typed else [*map(converted, arrays, given)]
        values = adapter.with_enough_stack(functools.partial(routine, *arrays))
        return [*map(converted, values, wanted), *values[len(wanted) :]]

    def compute_parts(batch: Shape, *parts: Array) -> list[Array]:
        values = compute(parts)
        if can_fail and values[-1] is None:
            values[-1] = _new(adapter, Form(batch, "bool"), parts[0], zeros=True)
        elif can_fail:
            values[-1] = xp.broadcast_to(values[-1], batch)
        return values

    def compute_piece(arrays: Arrays, index: Index) -> list[Array]:
        parts = (piece_of(x, rank, index) for x, rank in zip(arrays, ranks, strict=True))
        return compute_parts(tuple(s.stop - s.start for s in index), *parts)

    def fit(shapes: Shapes, _: Any) -> Runner:
        forms = [*map(Form, shapes.results, problem.dtypes)]
        result_bytes = sum(form.nbytes for form in forms)
        forms += [Form(shapes.batch, "bool")] * can_fail
        known = all(type(size) is int for shape in shapes.inputs for size in shape)
        cuts = splits and (plain or (looped and known))
        pieces = cut_into_pieces(binding, shapes, on_host, streams, attempts) if cuts else None

        def in_pieces(arrays: Arrays, outs: Arrays) -> list[Array]:
            assert pieces is not None
            if looped:
                of_parts = functools.partial(compute_parts, pieces.piece)
                return list(adapter.loop_over_pieces(of_parts, arrays, ranks, *pieces))
            # A result of the library, unlike an input, is writeable if its kind of array is.
            if not array_api_compat.is_writeable_array(_new(adapter, Form((), "bool"), arrays[0])):
                return list(pieces.join(xp, lambda index: compute_piece(arrays, index)))
            results = [*outs, *(_new(adapter, form, arrays[0]) for form in forms[len(outs) :])]
            pieces.write(lambda index: compute_piece(arrays, index), results)
            return results

        @np.errstate(all="ignore")  # NaN and inf are ordinary values here.
        def run(arrays: Arrays, report: bool, outs: Arrays = ()) -> Outcome:
            if on_host and result_bytes > _SURELY_FITS:
                # Asking first touches no page, and each library has its own error for too much.
                adapter.allocate((result_bytes,), "uint8", arrays[0])
            with adapter.placed(arrays[0]):
                results = compute(arrays) if pieces is None else in_pieces(arrays, outs)
                failed = results.pop() if can_fail else None
                if not report or failed is None:
                    return results, None
                adapter.check_reportable(problem.name, failed)
                if not xp.any(failed):
                    return results, None
                return results, xp.asarray(xp.broadcast_to(failed, shapes.batch), copy=True)

        return Runner(run, run if pieces and on_host else None)

    return fit


def prepare_empty(problem: Problem) -> Fit:
    """For a problem with nothing to compute. It reads nothing, and no cell fails."""
    adapter, placed = problem.adapter, problem.specs and problem.specs[0].device is not None

    def fit(shapes: Shapes, _: Any) -> Runner:
        def run(arrays: Arrays, report: bool) -> Outcome:
            like = arrays[0] if placed else None
            with adapter.placed(arrays[0] if arrays else None):
                forms = map(Form, shapes.results, problem.dtypes)
                return [_new(adapter, x, like, 0 not in x.shape) for x in forms], None

        return Runner(run)

    return fit


def _new(adapter: Adapter, form: Form, like: Array | None, zeros: bool = False) -> Array:
    make = adapter.xp.zeros if zeros else adapter.xp.empty
    device = None if like is None else place(like)
    return make(form.shape, dtype=adapter.dtype(form.dtype), device=device)
