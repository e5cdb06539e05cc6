"""An operation needs no CUDA code: here is one with every feature that a signature can have."""

import pytest

from cellwise._engine._operation import Operation
from cellwise._model._kernel import Kernel
from cellwise._model._signature import Signature
from cellwise._runtime import _headers
from tests.cuda import cases
from tests.support.operations import OPERATIONS

HEADER = """
#include "cellwise/cell.hpp"
namespace cw {
struct Example {
  template <class T, class M, class N>
  static CW_FN Mask<T> run(Cell& cell, M m, N n) {
    const auto a = operand<T>(cell, 0, m, n);
    Real<T> total = 0;
    for_each_index(a, [&](int i, int j) {
      const Real<T> weight = operand<Real<T>>(cell, 1, m)(i) * Real<T>(cell.option[1]);
      operand<T>(cell, 2, n, m)(j, i) = (cell.option[0] ? -a(i, j) : a(i, j)) * weight;
      total += abs_squared(a(i, j));
    });
    put(operand<Real<T>>(cell, 3)(0), total = team_sum(total));
    CW_ONCE operand<Real<T>>(cell, 4)(0) = total > 0 ? m * n : 0;
    return total == 0;
  }
};
}
"""


def reference(xp, a, w, *, negate, factor):
    total = xp.sum(xp.abs(a) ** 2, axis=(-2, -1))
    weighted = ((-a if negate else a) * (w[..., None] * factor)).mT
    return weighted, total, xp.where(total > 0, a.shape[-2] * a.shape[-1], 0), total == 0


EXAMPLE = Operation(
    "example",
    Signature.parse("a(m,n), w(m):real -> b(n,m), total():real, count():index"),
    reference,
    "",
    Kernel("example", "Example", ("m", "n")),
    options=("negate", "factor"),
    failure="zero",
    result=lambda *results: results,
)


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    read = _headers.read
    monkeypatch.setattr(
        _headers, "read", lambda x: HEADER if x == "cellwise/example.hpp" else read(x)
    )
    monkeypatch.setitem(OPERATIONS, "example", EXAMPLE)
    monkeypatch.setitem(cases.OPTION_VALUES, "factor", (0.3, -2.5))


@pytest.mark.parametrize(
    ("case", "style"),
    [
        (cases.Case("example", "complex64", 4, layout="cell transposed", variant=1), "registers"),
        (cases.Case("example", "float64", 12, layout="dense"), "shared"),
        (cases.Case("example", "bfloat16", 13, layout="corner"), "shared"),
    ],
    ids=str,
)
def test_it_runs(case, style):
    assert case.style() == style
    case.check()


def test_a_numeric_option_is_an_argument_and_compiles_nothing(monkeypatch):
    case = cases.Case("example", "complex64", 4, layout="cell transposed", variant=1)
    kernel = case.kernel()
    monkeypatch.setitem(cases.OPTION_VALUES, "factor", (7.25,))
    assert case.kernel() is kernel
    case.check()


def test_cells_past_the_limit_are_refused():
    assert cases.Case("example", "float64", 33).style() is None
