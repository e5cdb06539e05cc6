"""Dense cells move as 16-byte vectors where the address allows, and touch no byte past the end."""

import math
import re

import cupy
import numpy as np
import pytest

import cellwise as cw
from cellwise._model._memory import dense_region
from cellwise.backends.cuda import _threads
from cellwise.backends.cuda._batch import Operand
from cellwise.fusion._cuda import _launches
from tests.cuda.arrays import launch_on, region_of, to_host
from tests.cuda.cases import Case
from tests.support.einsums import whole_numbers

GUARD = 32


def placed(x, offset, transposed=False, guard=0):
    """Return `x` on the device, and its allocation: `offset` bytes, `x`, and `guard` bytes."""
    stored = np.ascontiguousarray(x.mT if transposed else x)
    raw = cupy.asarray(np.frombuffer(b"#" * offset + stored.tobytes() + b"#" * guard, np.uint8))
    array = cupy.ndarray(stored.shape, x.dtype, raw.data + offset)
    return array.swapaxes(-1, -2) if transposed else array, raw


# The shape, the stored and the computed type, whether it is transposed, and what moves it.
IN_REGISTERS = [
    ((2, 2), "float32", "float32", True, "InVectors"),
    ((2, 4), "float16", "float32", False, "InVectors"),
    ((3, 4), "float32", "float32", False, "Exchanged"),
    ((4, 3), "float64", "float64", True, "Exchanged"),
]
IN_SHARED_MEMORY = [
    ((3, 3), "float32", "float32", False, "Staged"),
    ((3, 3), "float16", "float32", True, "Staged"),
    ((2,), "float32", "float32", False, "Staged"),
    ((5,), "uint8", "float32", False, "Staged"),
    ((3,), "complex64", "complex64", False, "Staged"),
    ((5, 7), "float64", "float64", True, "Staged"),
]


@pytest.mark.parametrize("count", [1, 32, 161])
@pytest.mark.parametrize("offset", [16, 8])
@pytest.mark.parametrize("cells", [IN_REGISTERS, IN_SHARED_MEMORY], ids=["registers", "shared"])
def test_each_element_arrives_and_leaves_at_its_place(cells, offset, count):
    """The kernel adds to each element its row-major number in the cell."""
    rng, arrays, operands, body, checks = np.random.default_rng(0), [], [], "", []
    for i, (shape, stored, computed, transposed, _) in enumerate(cells):
        values = rng.integers(0, 200, (count, *shape)) * (1 - 2j if "complex" in stored else 1)
        x, _ = placed(values.astype(stored), offset, transposed)
        y, raw = placed(np.zeros(values.shape, stored), offset, transposed, GUARD)
        arrays += x, y
        operands += (Operand.of(region_of(z), len(shape), stored, computed, z is y) for z in (x, y))
        size, number = math.prod(shape), f"cw::cuda::convert_element<decltype(-*x{2 * i})>(e)"
        body += f"for (int e = 0; e < {size}; ++e) x{2 * i + 1}[e] = x{2 * i}[e] + {number};"
        checks.append((y, raw, values + np.arange(size).reshape(shape)))
    launch = _threads.launch_for("", body, tuple(operands))
    launch_on(launch, arrays)

    wide = re.findall(
        r"cuda::(InVectors|Exchanged|Staged(?=.*, true>(?!, \d)))", launch.module.text
    )
    assert wide == ([x[-1] for x in cells for _ in "xy"] if offset == 16 else [])
    for y, raw, expected in checks:
        np.testing.assert_array_equal(to_host(y), expected)
        assert raw.get()[:offset].tobytes() + raw.get()[-GUARD:].tobytes() == b"#" * (
            offset + GUARD
        )


@pytest.mark.parametrize(
    "case",
    [Case("inv", "float32", 2, batch=(45,)), Case("inv", "float32", 10, batch=(5,))],
    ids=str,
)
def test_the_bits_do_not_depend_on_the_address(case):
    (a,) = case.inputs()
    (expected,) = case.check()
    for offset, transposed in [(4, False), (0, True)]:
        (result,), _ = case.run([placed(a, offset, transposed)[0]], "cuda")
        assert result.tobytes() == expected.tobytes()


def test_a_launch_at_an_offset_does_not_count_on_the_address(monkeypatch):
    """The host loops over the first axis, whose stride is 180 bytes for the 3 × 3 cells."""
    monkeypatch.setattr(_launches, "MAX_WORDS", _launches.parameter_words([2, 2], 1, 0))
    regions = (dense_region((2, 5, n, n), "float32") for n in (3, 4))
    operands = [Operand.of(x, 2, "float32", "float32", False) for x in regions]
    merged, offsets = _launches._within_limit(operands, 0)
    assert offsets == [[0, 0], [180, 320]]
    assert [x.starts_at_vector for x in merged] == [False, True]


@pytest.mark.parametrize(
    ("subscripts", "n", "dtype"), [("nij,nkj->nik", 4, "float16"), ("nij,nj->ni", 3, "complex64")]
)
def test_a_contraction_of_dense_cells(subscripts, n, dtype):
    rng, terms = np.random.default_rng(0), subscripts.replace("->", ",").split(",")
    *operands, bias = (whole_numbers(rng, (109, *[n] * (len(x) - 1)), dtype) for x in terms)
    expected = np.einsum(subscripts, *operands) * 2 + bias
    for offset in (16, 8):
        a, b, aux = (placed(x, offset)[0] for x in (*operands, bias))
        out, _ = placed(np.zeros_like(expected), 16)
        cw.einsum(subscripts, a, b, epilogue=lambda c, bias: c * 2 + bias, aux=[aux], out=out)
        np.testing.assert_array_equal(to_host(out), expected)
