"""The contract where the route changes with the size of a cell, and on tall and long cells."""

import bisect
import functools

import numpy as np
import pytest
import threadpoolctl

import cellwise as cw
from cellwise.testing import _cells
from cellwise.testing._arrays import DTYPES, parts, to_numpy
from cellwise.testing._aspects import ASPECTS, Cells
from cellwise.testing._definition import COUNT, Definition
from cellwise.testing._layouts import LAYOUTS
from cellwise.testing._subject import Subject
from cellwise.testing._table import DEFINITIONS
from conformance import matrix
from conformance.matrix import backend_of

ALL = [definition for name in matrix.NAMES for definition in DEFINITIONS[name]]
SHAPES = {"square": lambda n: (n, n), "tall": lambda n: (n, 3), "wide": lambda n: (3, n)}


def label(value):
    if isinstance(value, str):
        return value
    return "-".join([value.name, *(str(getattr(x, "__name__", x)) for x in value.options.values())])


def last_native(definition, shape):
    """The largest size that the core takes, or None if the route does not change."""
    if not definition.takes("float64", *SHAPES[shape](5)) or backend_of(definition, 3, 3) != "cpu":
        return None
    sizes = range(3, matrix.BEYOND_EVERY_LIMIT)
    first = bisect.bisect(
        sizes, False, key=lambda n: backend_of(definition, *SHAPES[shape](n)) != "cpu"
    )
    return sizes[first - 1] if first < len(sizes) else None


# A product's route is the same at every size, but for NumPy's BLAS, which has tests of its own.
THRESHOLDS = [
    (definition, shape, size)
    for definition in ALL
    if definition.same_bits
    for shape in SHAPES
    if (size := last_native(definition, shape)) is not None
]


def test_every_kernel_with_a_limit_is_tried_at_it():
    tried = {definition.name for definition, _, _ in THRESHOLDS}
    limited = {d.name for d in ALL if getattr(matrix.operation_of(d), "kernel", None)}
    # Of one size; inv's; and of any length.
    assert limited - tried == {"cross", "matrix_power", "solve_tridiagonal"}


@pytest.fixture(scope="module")
def _quick_oracle():
    """Most operations draw the same random bases, each of which takes a QR decomposition.

    And on a busy machine BLAS's threads mostly wait for each other, so the oracle gets only one.
    The function under test keeps them all.
    """
    on_one_thread = threadpoolctl.ThreadpoolController().wrap(limits=1, user_api="blas")
    drawn = functools.lru_cache(64)(_cells.unitary)

    def unitary(shape, dtype, seed=0):
        return drawn(shape, _cells.double(dtype), seed).copy()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_cells, "unitary", unitary)
        for name in "inputs", "errors":
            patch.setattr(Definition, name, on_one_thread(getattr(Definition, name)))
        yield


@pytest.mark.usefixtures("_quick_oracle")
@pytest.mark.parametrize(
    ("turn", "definition", "shape", "size"),
    [(turn, *case) for turn, case in enumerate(THRESHOLDS)],
    ids=[f"{label(definition)}-{shape}-{size}" for definition, shape, size in THRESHOLDS],
)
def test_both_sides_of_a_threshold(turn, definition, shape, size):
    dtypes = [dtype for dtype in DTYPES if definition.takes(dtype, 3, 3)]
    sides = [(size, "numpy", "cpu"), (size + 1, "numpy", "library"), (size + 1, "torch", "library")]
    for offset, (side, library, backend) in enumerate(sides):
        m, n = SHAPES[shape](side)
        assert backend_of(definition, m, n) == backend
        subject = Subject(definition, matrix.function_of(definition.name), matrix.home_of(library))
        for dtype in dtypes if matrix.FULL else [dtypes[(turn + offset) % len(dtypes)]]:
            make = functools.partial(definition.inputs, dtype, m, n, 0)
            # Extended precision has no BLAS, so one cell of each hard kind must do.
            cells = Cells(make(), [x[::COUNT] for x in make(hard=definition.batched)])
            for aspect in "accuracy", "scales", "failure", *["conventions"] * matrix.FULL:
                for trial in ASPECTS[aspect](subject, cells):
                    subject.run(trial)


LONG = 300_001


def long_cases():
    """Each way to make one axis long that leaves every cell linear in its length."""
    # A tridiagonal system has no long sum. Its own tests make it long, with a regular matrix.
    for definition in (d for d in ALL if d.name != "solve_tridiagonal"):
        signature = definition.signature
        axes = {axis for x in signature.inputs for axis in x.axes}
        for axis in sorted(axes & {"m", "n"}):
            if all(x.axes.count(axis) < 2 for x in signature.inputs + signature.outputs):
                yield definition, axis


def like_terms(argument, position, axis):
    """Positive, far from rank one, and with few distinct values, whose rounding errors add up."""
    shape = argument.cell_shape({"m": 2, "n": 2, "k": 2, axis: LONG})
    grid = np.indices(shape)
    along = grid[np.argmax(shape)]
    line = grid.sum(axis=0) - along
    large = (along % 3 == line) | (along % 3 > line + 1)
    # No two components of a vector may tie for the largest, which would leave its sign open.
    return np.where(large, 0.7, 0.1 * (position + 1) + 0.05 * line).astype("float32")


@pytest.mark.parametrize(("definition", "axis"), list(long_cases()), ids=label)
def test_a_long_cell_loses_no_more_than_a_short_one(definition, axis):
    """The oracle would allow 30·n·eps, which is every digit at this length."""
    inputs = [like_terms(x, i, axis) for i, x in enumerate(definition.signature.inputs)]
    standard_cut_off = definition.name in ("pinv", "matrix_rank") and not definition.options
    more = {"rtol": 1e-3} if standard_cut_off else {}
    expected = parts(matrix.run(definition, [x.astype("float64") for x in inputs], **more))
    ways = [("numpy", "fortran", "reference"), ("numpy", "dense", "library")]
    ways += [("numpy", "fortran", None), ("torch", "dense", None)]
    ways += [("torch", "fortran", "library"), ("jax", "dense", "library")] * matrix.FULL
    for library, layout, backend in ways:
        arrays = [LAYOUTS[layout](x, x.ndim, matrix.home_of(library)) for x in inputs]
        call = functools.partial(matrix.run, definition, arrays, **more)
        results = parts(cw.backend(backend)(call)() if backend else call())
        for got, wanted in zip(results, expected, strict=True):
            error = np.linalg.norm(np.ravel(to_numpy(got) - wanted))
            allowed = 100 * 2.0**-23 * np.linalg.norm(np.ravel(wanted))
            assert error <= allowed, (library, layout, backend)
