"""Every operation of the table that has a kernel, held to its reference."""

import pytest

from cellwise._model._dtypes import FLOATING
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
