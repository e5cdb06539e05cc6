"""Every kernel of cw.linalg, called from a snippet."""

import numpy as np
import pytest

import cellwise as cw
from tests.snippets.linalg_calls import GROUPS, check_group, inputs, native


@pytest.mark.parametrize(
    ("group", "n", "dtype"),
    [
        *((group, 5, "float32") for group in GROUPS),
        ("solvers", 2, "complex128"),
        ("schur", 2, "float64"),
    ],
)
def test_a_snippet_gets_what_the_function_gives(group, n, dtype):
    arrays = inputs(n, dtype)
    check_group(group, arrays, native(group)(*arrays))


def test_a_failed_cell_gives_nan_or_raises():
    @cw.native("a(2,2) -> x(2,2)", "x = cw::sqrtm(a);")
    def root(a): ...

    a = np.array([4 * np.eye(2), np.eye(2, k=1)])
    np.testing.assert_array_equal(root(a), [2 * np.eye(2), np.full((2, 2), np.nan)])
    with pytest.raises(cw.LinAlgError) as caught:
        root(a, on_error="raise")
    assert caught.value.failed.tolist() == [False, True]


def test_a_snippets_own_function_keeps_a_name_that_cellwise_has_too():
    header = """
    template <class V, int n> CW_FN cw::Matrix<V, n, n> expm(const cw::Matrix<V, n, n>& a) {
      return cw::eye<V, n>() + a;
    }"""

    @cw.native("a(2,2) -> x(2,2)", "const T cond = 2; x = expm(a) * cond;", header=header)
    def own(a): ...

    np.testing.assert_array_equal(own(np.ones((2, 2))), [[4, 2], [2, 4]])
