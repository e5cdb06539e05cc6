"""Each function that a trace knows gives the values and the dtypes of the inputs' own library."""

import inspect
import re

import array_api_strict
import pytest

import cellwise as cw
from cellwise._symbolic._typing import FUNCTIONS as ELEMENTWISE
from cellwise.fusion._tracer import _foreign
from tests.fusion import tables
from tests.fusion.agreement import agree

pytestmark = pytest.mark.usefixtures("interpreted")

BY_HOST = {
    "numpy": [
        *(tables.STANDARD + tables.OWN + tables.LIKE_NUMPY + tables.NUMPY_ONLY),
        *(tables.WRITES + tables.NUMPY_WRITES),
    ],
    "torch": tables.STANDARD + tables.OWN + tables.TORCH + tables.WRITES,
    "strict": tables.STANDARD + tables.OWN,
}


def in_jax(case):
    return re.sub(r"\bnp\.(?!array\(\[[-\dT]|inf)", "jnp.", case)


@pytest.mark.parametrize(("host", "case"), [(x, case) for x in BY_HOST for case in BY_HOST[x]])
def test_a_case_agrees_with_the_library(host, case):
    assert agree(case, host)


# JAX compiles each step of the plain function, so it takes a share of the cases in each mode.
@pytest.mark.parametrize(
    ("host", "case"),
    [
        *(("jax", case) for case in tables.STANDARD[::8] + tables.OWN[-8::3]),
        *(("jax32", case) for case in tables.STANDARD[4::8] + tables.JAX),
        *(("jax32", in_jax(case)) for case in tables.LIKE_NUMPY[::8]),
    ],
)
def test_a_case_agrees_with_jax(host, case):
    assert agree(case, host)


@pytest.mark.parametrize("batch", [(), (3, 3)])
def test_the_standard_and_cellwise_take_any_rank_of_batch(batch):
    for case in tables.STANDARD + tables.OWN:
        assert agree(case, batch=batch)


@pytest.mark.parametrize(
    ("host", "case"),
    [
        *(("numpy", x) for x in tables.OF_ONE_CELL),
        *(("torch", x) for x in tables.TORCH_OF_ONE_CELL),
    ],
)
def test_without_a_batch_a_function_may_take_all_axes(host, case):
    assert agree(case, host, batch=())


@pytest.mark.parametrize("host", ["numpy", "torch"])
def test_the_graph_agrees_as_array_code(host):
    for case in BY_HOST[host][::3]:
        assert agree(case, host, backend="library")


def test_the_tables_leave_out_no_function():
    text = " ".join(x for name in vars(tables) if name.isupper() for x in getattr(tables, name))
    standard = {x for x, value in vars(array_api_strict).items() if inspect.isfunction(value)}
    by_value = {"nonzero", "from_dlpack", *(x for x in standard if x.startswith("unique"))}
    known = {x for table in _foreign._MODULES.values() for x in table if not x.startswith("_")}
    assert {x for x in standard - known - by_value if "strict" not in x and "__" not in x} == {
        "isdtype"  # It takes no array.
    }
    untested = known.union(cw.linalg.__all__) - {*ELEMENTWISE, *re.findall(r"\w+", text)}
    assert untested == {"LinAlgError"}
