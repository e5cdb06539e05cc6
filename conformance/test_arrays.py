"""The parts of the contract that only cellwise has, on every form of every operation."""

import inspect

import numpy as np
import pytest

import cellwise as cw
from cellwise.testing._arrays import parts, to_numpy
from cellwise.testing._layouts import LAYOUTS, layouts_of
from cellwise.testing._table import DEFINITIONS
from conformance import matrix
from tests.support.cells import assert_same_bits

ALL = [definition for name in matrix.NAMES for definition in DEFINITIONS[name]]
NATIVE = [definition for definition in ALL if matrix.has_kernel(definition.name)]


def each(definitions):
    return pytest.mark.parametrize("definition", definitions, ids=lambda d: d.name)


def numbers(convert, inputs):
    """Convert the floating inputs. Pivots stay as they are."""
    return [x if "int" in str(x.dtype) else convert(x) for x in inputs]


def takes(definition, keyword):
    return keyword in inspect.signature(matrix.function_of(definition.name)).parameters


@each(NATIVE)
@pytest.mark.parametrize("library", ["numpy", "torch", "strict"])
def test_no_layout_is_copied(definition, library):
    home, inputs = matrix.home_of(library), matrix.example(definition)
    for layout in set(layouts_of(home)) - {"misaligned", "in records", "byte-swapped"}:
        ranked = zip(inputs, definition.ranks, strict=True)
        plan = matrix.explained(definition, [LAYOUTS[layout](x, rank, home) for x, rank in ranked])
        assert (plan.backend, plan.copies) == ("cpu", 0), layout


@each(ALL)
@pytest.mark.parametrize(("library", "half"), [("numpy", "float16"), ("torch", "bfloat16")])
def test_halves_are_stored_as_such_and_computed_in_single_precision(definition, library, half):
    xp = matrix.home_of(library).xp
    narrow = getattr(xp, half)
    halves = numbers(lambda x: xp.astype(x, narrow), map(xp.asarray, matrix.example(definition)))
    singles = matrix.run(definition, numbers(lambda x: xp.astype(x, xp.float32), halves))
    for got, single in zip(parts(matrix.run(definition, halves)), parts(singles), strict=True):
        expected = xp.astype(single, narrow) if single.dtype == xp.float32 else single
        cw.testing.assert_close(got, expected, rtol=float(xp.finfo(narrow).eps))


@each(ALL)
def test_integers_are_promoted_or_stay_exact(definition):
    whole = numbers(lambda x: np.round(64 * x), matrix.example(definition))
    results = matrix.run(definition, [x.astype("int64") for x in whole])
    exact = not definition.factorises and "norm" not in definition.name
    exact = exact and definition.options.get("n", 0) >= 0
    for got, expected in zip(parts(results), parts(matrix.run(definition, whole)), strict=True):
        assert_same_bits(got, expected.astype("int64") if exact else expected)


@each([d for d in ALL if d.name != "cross"])
@pytest.mark.parametrize("backend", [None, "library", "reference"])
def test_cells_of_size_zero(definition, backend):
    sizes = {"m": 0, "n": 0, "k": 2}
    batch = (2,) if definition.batched else ()
    inputs = [np.ones(batch + x.cell_shape(sizes)) for x in definition.signature.inputs]
    with cw.backend(backend or ("cpu" if definition in NATIVE else "reference")):
        results = parts(matrix.run(definition, inputs))
    assert [x.shape for x in results] == definition.result_shapes(inputs)
    assert not any(np.isnan(x).any() for x in results)


@each([d for d in ALL if takes(d, "out")])
@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_out_takes_any_layout_and_may_be_an_input(definition, library):
    home, inputs = matrix.home_of(library), matrix.example(definition, "float32")
    expected = to_numpy(matrix.run(definition, [*map(home.put, inputs)]))
    rank = len(definition.signature.outputs[0].axes)
    for layout in "cell axes first", "every other", *range(len(inputs)):
        arrays = [*map(home.put, inputs)]
        if layout in LAYOUTS:
            out = LAYOUTS[layout](np.zeros_like(expected), rank, home)
        elif (inputs[layout].shape, inputs[layout].dtype) == (expected.shape, expected.dtype):
            out = arrays[layout]
        else:
            continue
        assert matrix.run(definition, arrays, out=out) is out
        np.testing.assert_allclose(to_numpy(out), expected, rtol=1e-5, atol=1e-6)


@each([d for d in ALL if takes(d, "out")])
@pytest.mark.parametrize("dtype", ["float64", "int64"])
def test_explain_never_writes_out(definition, dtype):
    inputs = numbers(lambda x: np.round(64 * x).astype(dtype), matrix.example(definition))
    out = np.full_like(matrix.run(definition, inputs), 77)
    matrix.explained(definition, inputs, out=out)
    assert np.all(out == 77)


@each([d for d in ALL if takes(d, "out")])
def test_an_error_names_the_function_that_was_called(definition):
    with pytest.raises(ValueError, match=f"^{definition.name}: out must have shape"):
        matrix.run(definition, matrix.example(definition), out=np.empty(77))


@each([d for d in NATIVE if d.batched])
def test_bits_do_not_depend_on_the_thread_count(definition, threads):
    inputs = definition.inputs("float32", 3, 3, seed=0, hard=True)
    operation = matrix.operation_of(definition)
    count = int(80_011 / (1 + (operation.kernel.effort if operation else 0)))  # Wakes the pool.
    inputs = [np.resize(x, (count, *x.shape[1:])) for x in inputs]
    results = []
    for count in 1, 3:
        threads(count)
        results.append(parts(matrix.run(definition, inputs)))
    for alone, shared in zip(*results, strict=True):
        assert_same_bits(shared, alone)
