import ctypes
import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cellwise import launch
from cellwise.launch import Dim3, ceil_div, clamp_group_count, group_count_1d, group_count_3d

MAX = 2**32 - 1
SCALAR_FUNCTIONS = [ceil_div, group_count_1d, clamp_group_count]


@pytest.mark.parametrize(
    ("function", "a", "b", "expected"),
    [
        (ceil_div, 65, 64, 2),
        (ceil_div, 10, 0, 0),
        (ceil_div, MAX, 2, 2147483648),
        (group_count_1d, 1000000, 256, 3907),
        (group_count_1d, 0, 256, 0),
        (group_count_1d, 1000, 0, 0),
        (group_count_3d, Dim3(1920, 1080), Dim3(16, 16), Dim3(120, 68, 1)),
        (group_count_3d, Dim3(100, 100, 100), Dim3(0, 10, 10), Dim3(0, 10, 10)),
        (clamp_group_count, 70000, 65535, 65535),
        (clamp_group_count, 10, 0, 0),
        (clamp_group_count, Dim3(9, 2, 7), Dim3(5, 5, 0), Dim3(5, 2, 0)),
    ],
)
def test_pinned_values(function, a, b, expected):
    assert function(a, b) == expected


def test_dim3_is_a_value():
    assert Dim3() == Dim3(1, 1, 1) != Dim3(1, 1, 2)
    assert {Dim3(3), Dim3(x=3), pickle.loads(pickle.dumps(Dim3(3)))} == {Dim3(3, 1, 1)}
    with pytest.raises(AttributeError):
        Dim3().x = 2


def test_numpy_integers_do_not_wrap():
    assert ceil_div(np.uint32(MAX), np.uint8(2)) == 2**31
    assert type(Dim3(np.int8(3)).x) is int


@pytest.mark.parametrize("function", [*SCALAR_FUNCTIONS, Dim3])
@pytest.mark.parametrize("bad", [-1, MAX + 1, 2.0, "2", None, True, np.True_, np.ones(2, int)])
def test_bad_arguments_raise(function, bad):
    error = ValueError if type(bad) is int else TypeError
    for arguments in [(bad, 1), (1, bad)]:
        with pytest.raises(error, match="must be"):
            function(*arguments)


def test_errors_name_the_argument():
    with pytest.raises(ValueError, match=r"local_size must be between 0 and 2\*\*32 - 1, got -4"):
        group_count_1d(1, -4)
    with pytest.raises(TypeError, match="items must be a Dim3, got tuple"):
        group_count_3d((1, 2), Dim3())
    with pytest.raises(TypeError, match="device_max must be a Dim3, got int"):
        clamp_group_count(Dim3(), 5)


def test_nothing_else_is_public():
    assert sorted(name for name in vars(launch) if name[0] != "_") == sorted(launch.__all__)


TWIN = """
#include "cellwise/launch.hpp"
using namespace cw::launch;
static_assert(group_count_3d({1920, 1080}, {16, 16}) == Dim3{120, 68});
static_assert(clamp_group_count(group_count_1d(~0u, 2), ~0u) == 2147483648u);
static_assert(Dim3{1, 1, 2} != Dim3{});
extern "C" void evaluate(const Dim3* a, const Dim3* b, Dim3* out) {
  out[0] = {ceil_div(a->x, b->x), group_count_1d(a->x, b->x), clamp_group_count(a->x, b->x)};
  out[1] = group_count_3d(*a, *b);
  out[2] = clamp_group_count(*a, *b);
}
"""


@pytest.fixture(scope="module")
def twin(tmp_path_factory):
    library = tmp_path_factory.mktemp("launch") / "twin.so"
    include = Path(__file__).parents[1] / "cpp/include"
    flags = ["-std=c++17", "-shared", "-fPIC", f"-I{include}", "-xc++", "-", "-o", library]
    subprocess.run([os.environ.get("CXX", "c++"), *flags], input=TWIN.encode(), check=True)
    return ctypes.CDLL(library)


unsigned = st.integers(0, MAX) | st.integers(0, 3) | st.integers(MAX - 3, MAX)
extents = st.builds(Dim3, unsigned, unsigned, unsigned)


@settings(max_examples=300)
@given(a=extents, b=extents)
def test_the_header_agrees(twin, a, b):
    out = (ctypes.c_uint * 9)()
    twin.evaluate((ctypes.c_uint * 3)(*a), (ctypes.c_uint * 3)(*b), out)
    scalars = [function(a.x, b.x) for function in SCALAR_FUNCTIONS]
    assert list(out) == [*scalars, *group_count_3d(a, b), *clamp_group_count(a, b)]
