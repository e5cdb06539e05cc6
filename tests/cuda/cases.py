"""Inputs for any operation of the table, made from its signature, and the check of its results."""

import itertools
import zlib
from dataclasses import dataclass, replace

import cupy
import ml_dtypes
import numpy as np

import cellwise as cw
from cellwise._engine._call import call
from cellwise._model import _dtypes
from cellwise._model._binding import bind
from cellwise._model._memory import Region
from cellwise._model._promotion import Defaults
from cellwise._model._shapes import Form
from cellwise.backends.cuda import _operations, _styles
from cellwise.testing._domains import pivots
from tests.cuda.arrays import LAYOUTS, to_device, to_host
from tests.support.operations import OPERATIONS

NATIVE = [operation for operation in OPERATIONS.values() if operation.kernel is not None]

# The values to try for each option that is not a flag.
OPTION_VALUES = {"order": (1.0, -float("inf"))}

# For each result of these, the axis along which vectors complete a basis, in any way they like.
COMPLETED = {"qr_complete": (-1, None), "svd_full": (-1, None, -2)}


@dataclass(frozen=True)
class Case:
    """A call. `n` is the size of a cell, and `columns` the count of any right-hand sides."""

    name: str
    dtype: str
    n: int
    columns: int = 2
    layout: str = "dense"
    variant: int = 0
    """Chooses among the options' values, and whether a rectangular cell is tall or wide."""
    batch: tuple = (2, 19)
    other: int | None = None
    """The second size of a rectangular cell, if it is not n - 1."""

    def __str__(self):
        other = "" if self.other is None else f"x{self.other}"
        sizes = f"n{self.n}{other}-k{self.columns}"
        return f"{self.name}-{self.dtype}-{sizes}-{self.layout}-{self.variant}"

    @property
    def operation(self):
        return OPERATIONS[self.name]

    @property
    def options(self):
        choices = (OPTION_VALUES.get(name, (False, True)) for name in self.operation.options)
        return tuple(values[self.variant % len(values)] for values in choices)

    def sizes(self):
        inputs, columns = self.operation.signature.inputs, self.operation.kernel.columns
        axes = (axis for argument in inputs for axis in argument.axes if isinstance(axis, str))
        names = [name for name in dict.fromkeys(axes) if name != columns and name.isidentifier()]
        names = names[::-1] if self.variant % 2 else names
        other = max(self.n - 1, min(self.n, 1)) if self.other is None else self.other
        return dict(zip(names, [self.n, other], strict=False)) | {columns: self.columns}

    def inputs(self):
        """Well-conditioned cells, except that the first input's second and third are 0 and NaN."""
        rng = np.random.default_rng(zlib.crc32(str(self).encode()))
        arrays = []
        for argument in self.operation.signature.inputs:
            dtype = _dtypes.real_of(self.dtype) if argument.kind == "real" else self.dtype
            shape = argument.cell_shape(self.sizes())
            if argument.kind == "index":
                arrays.append(pivots(self.batch + shape, self.n))
                continue
            cells = well_conditioned(rng, int(np.prod(self.batch)), shape, dtype in _dtypes.COMPLEX)
            if not arrays:
                if self.name == "solve_sylvester":  # Its condition is the gap between a and -b.
                    cells += 4 * np.eye(shape[0])
                cells[1:2], cells[2:3] = 0, np.nan
            arrays.append(cells.reshape(self.batch + shape).astype(dtype))
        return arrays

    def on_device(self, arrays):
        pairs = zip(arrays, self.operation.signature.inputs, strict=True)
        return [to_device(LAYOUTS[self.layout](x, len(argument.axes))) for x, argument in pairs]

    def binding(self, arrays):
        forms = [Form(x.shape, x.dtype.name) for x in arrays]
        x, defaults = self.operation, Defaults("float64", "int64")
        return bind(x.signature, forms, defaults, derive=x.derive, ignored=x.parameters)

    def style(self):
        return _styles.style(self.operation.kernel, self.binding(self.inputs()))

    def fitted(self):
        """This case, or if it is too large for a kernel the largest that is not."""
        return self if self.style() else replace(self, n=self.n - 1).fitted()

    def kernel(self, report=False):
        """The kernel that the backend would launch."""
        arrays = self.on_device(self.inputs())
        binding = self.binding(arrays)
        arrays += [cupy.empty(*form) for form in binding.outputs]
        arrays += [cupy.empty(binding.batch, bool)] * report
        regions = [Region(x.data.ptr, x.shape, x.strides, x.itemsize) for x in arrays]
        enqueuer = _operations.KernelEnqueuer(self.operation.kernel, binding, self.options, report)
        return enqueuer.pieces(regions).launch.module

    def run(self, arrays, backend, on_error="raise"):
        """Return the results on the host, and the mask of the failed cells."""
        try:
            with cw.backend(backend):
                results, failed = call(self.operation, arrays, self.options, on_error), None
        except cw.LinAlgError as error:
            results, failed = error.result, error.failed
        fetch = to_host if backend == "cuda" else np.asarray
        results = results if isinstance(results, tuple) else (results,)
        return [*map(fetch, results)], False if failed is None else fetch(failed)

    def check(self, arrays=None, on_error="raise"):
        """Hold the CUDA backend to the reference, and return its results."""
        arrays = self.inputs() if arrays is None else arrays
        results, failed = self.run(self.on_device(arrays), "cuda", on_error)
        expected, expected_failed = self.run(arrays, "reference", on_error)
        np.testing.assert_array_equal(failed, expected_failed)
        self.compare(results, expected)
        return results

    def compare(self, results, expected):
        outputs = self.operation.signature.outputs
        if self.name in COMPLETED:
            rank = min(self.operation.signature.inputs[0].cell_shape(self.sizes()))
            results, expected = (
                [
                    unique_part(x, axis, rank)
                    for x, axis in zip(xs, COMPLETED[self.name], strict=True)
                ]
                for xs in (results, expected)
            )
        for result, wanted, output in zip(results, expected, outputs, strict=True):
            assert_close(result, wanted, len(output.axes), self.n)


def unique_part(basis, axis, rank):
    """The first `rank` vectors, beside the projector on the span of the others."""
    if axis is None:
        return basis
    vectors = np.swapaxes(basis, axis, -1)
    rest = vectors[..., rank:].astype(complex)
    projector = rest @ rest.conj().mT
    projector = projector if basis.dtype.kind == "c" else projector.real
    return np.concatenate([vectors[..., :rank], projector.astype(basis.dtype)], axis=-1)


def well_conditioned(rng, count, shape, is_complex):
    """Singular values are distinct and in [1, 2]. Every other square is positive definite."""

    def gaussian(*shape):
        x = rng.standard_normal((count, *shape))
        return x + 1j * rng.standard_normal(x.shape) if is_complex else x

    if len(shape) != 2 or 0 in shape:
        return gaussian(*shape) if is_complex else rng.uniform(0.25, 0.75, (count, *shape))
    rank = min(shape)
    left, right = (np.linalg.qr(gaussian(length, rank)).Q for length in shape)
    if shape[0] == shape[1]:
        right[::2] = left[::2]
    return (left * np.linspace(2, 1, rank)) @ right.conj().mT


def assert_close(result, expected, cell_rank, n):
    """The same NaN and inf, and elsewhere within 30·n·eps of each cell's largest entry."""
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind in "iub":
        return np.testing.assert_array_equal(result, expected)
    name = expected.dtype.name
    tolerance = 30 * max(n, 1) * float(np.finfo(_dtypes.computing_type(name)).eps)
    tolerance += float(ml_dtypes.finfo(name).eps) if name in _dtypes.HALF else 0
    result, expected = result.astype(complex), expected.astype(complex)
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(result[~finite], expected[~finite])
    result, expected = np.where(finite, result, 0), np.where(finite, expected, 0)
    scale = np.abs(expected).max(axis=tuple(range(-cell_rank, 0)), keepdims=True, initial=0)
    excess = ~(np.abs(result - expected) <= tolerance * scale)
    wanted = expected[excess][:1]
    assert not excess.any(), f"at {np.argwhere(excess)[0]}: {result[excess][0]}, not {wanted}"
    return None


def sample():
    """A few cases for each operation, and more the first time that a kernel family appears.

    Each case costs a compilation, so dtypes, layouts and options rotate rather than multiply.
    """
    dtypes = itertools.cycle([*_dtypes.FLOATING, "float32"])  # Odd, since sizes come in pairs.
    layouts = itertools.cycle([*LAYOUTS, "dense", "dense"])
    columns = itertools.cycle([2, 1, 5, 3, 7])
    small, large = itertools.cycle([3, 4, 2, 3, 1]), itertools.cycle([9, 16, 11, 17, 10, 12, 13])
    variants = itertools.cycle([0, 1, 1, 0, 1])
    families = set()
    for operation in NATIVE:
        sizes = [next(small), next(large)]
        if operation.kernel.family not in families:
            families.add(operation.kernel.family)
            sizes += [4, 6]
        for n in sizes:
            name, variant = operation.name, next(variants)
            case = Case(name, next(dtypes), n, next(columns), next(layouts), variant).fitted()
            yield replace(case, batch=(2, 3)) if case.style() != "registers" else case
