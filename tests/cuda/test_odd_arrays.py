"""CuPy's subclasses, and arrays on the GPU that only offer DLPack."""

import cupy
import numpy as np
import pytest

import cellwise as cw
from tests.cuda.arrays import to_device, to_host
from tests.support import cells
from tests.support.odd_arrays import LegacyDLPack, OnlyDLPack

A = cells.gaussian((40, 3, 3), "float32")


class Tagged(cupy.ndarray):
    def __array_finalize__(self, source):
        self.tag = getattr(source, "tag", None)


@pytest.mark.parametrize("odd", [OnlyDLPack, LegacyDLPack])
def test_dlpack_is_read_in_place_and_counts_as_cupys(odd):
    x, out = to_device(A), odd(to_device(0 * A))
    plan = cw.explain(cw.linalg.inv, odd(x))
    assert (plan.backend, plan.copies) == ("cuda", 0)
    assert cw.array_namespace(odd(x)) is cw.array_namespace(x)
    result = cw.linalg.inv(odd(x))
    assert type(result) is cupy.ndarray
    assert cw.linalg.inv(x, out=out) is out
    for got in result, out.values:
        cells.assert_same_bits(to_host(got), to_host(cw.linalg.inv(x)))


def test_a_subclass_is_kept():
    x = to_device(A).view(type=Tagged)
    x.tag = "kept"
    result = cw.linalg.inv(x)
    assert (type(result), result.tag) == (Tagged, "kept")
    np.testing.assert_array_equal(to_host(result), to_host(cw.linalg.inv(to_device(A))))


def test_a_subclass_with_its_own_arithmetic_is_refused():
    class Overriding(cupy.ndarray):
        def __array_function__(self, function, types, args, kwargs):
            return NotImplemented

    with pytest.raises(TypeError, match=r"x is a Overriding.*x.view\(type=cupy.ndarray\)"):
        cw.linalg.inv(to_device(A).view(type=Overriding))
