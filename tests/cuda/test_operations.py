"""Every operation of the table that has a kernel, held to its reference."""

import cupy
import numpy as np
import pytest

from cellwise._model._dtypes import FLOATING
from cellwise.backends.cuda import _threads
from cellwise.backends.cuda._batch import Operand
from tests.cuda.arrays import launch_on, region_of, to_device, to_host
from tests.cuda.cases import Case, sample

DRIVER_LAYOUTS = ["dense", "cell transposed", "cell axes first", "corner", "reversed", "misaligned"]
CASES = [
    *sample(),
    # The drivers, with every dtype and each kind of layout.
    *(
        Case("inv", dtype, n, layout=layout)
        for n in (2, 9)
        for dtype, layout in zip(FLOATING, DRIVER_LAYOUTS, strict=True)
    ),
    # Teams that are full, and each way of sharing out right-hand sides.
    Case("solve", "float32", 32, batch=(5,)),
    Case("cholesky", "float64", 32, batch=(5,), variant=1),
    Case("solve", "float32", 8, columns=70, batch=(5,), layout="cell transposed"),
    Case("solve", "float32", 2, columns=70, batch=(5,)),
    # A determinant needs no elements.
    Case("slogdet", "float32", 0),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_against_the_reference(case):
    case.check()


def test_scaling_by_any_power_of_two_is_exact():
    """A device has its own form of `ldexp` for float64."""
    x = np.array([1.0, -np.pi, 5e-324, 3e-310, 1.7e308, 0.0, np.inf])[:, None]
    powers = np.array([0, 1, 51, 1022, 1023, 1074, 2044, 2045, 2097, 2098, 3066, 3067, 50_000])
    powers = np.concatenate([powers, -powers])
    arrays = [to_device(x), to_device(powers.astype(float)), cupy.empty((len(x), len(powers)))]
    operands = (Operand.of(region_of(y), 0, "float64", "float64", y is arrays[2]) for y in arrays)
    header, body = '#include "cellwise/exponent.hpp"', "*x2 = cw::ldexp(*x0, *x1);"
    launch_on(_threads.launch_for(header, body, tuple(operands)), arrays)
    with np.errstate(over="ignore", under="ignore"):
        expected = np.ldexp(x, powers)
    np.testing.assert_array_equal(to_host(arrays[2]), expected)
