"""`cw.reference` is `cw.linalg` to its caller, and the definitions alone underneath."""

import contextlib
import inspect
import pickle
import sys

import array_api_strict
import dask.array as da
import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import cellwise as cw
import cellwise.fusion._spectral_functions  # Importing the launchers is not running them.
from tests.support.cells import definite, gaussian
from tests.support.libraries import STRICT_DEVICE, parts, to_library, to_numpy
from tests.support.processes import run_python

NAMES = [name for name in cw.linalg.__all__ if name != "LinAlgError"]
A, B, V = definite((2, 3, 3)), gaussian((2, 3, 3), "float64"), gaussian((2, 3), "float64")
_BINARY = "cho_solve cross lstsq matmul solve solve_triangular tensordot vecdot"
ARGUMENTS = {
    **dict.fromkeys(NAMES, (A,)),
    **dict.fromkeys(_BINARY.split(), (A, B)),
    **dict.fromkeys(["matvec", "solve_vector"], (A, V)),
    **dict.fromkeys(["funmh", "funsv"], (A, lambda w: 1 / (1 + w))),
    "lu_solve": (*cw.linalg.lu_factor(B), A),
    "matrix_power": (A, -3),
    "multi_dot": ([A[0], B[0], V[0]],),
    "outer": (V[0], V[1]),
    "powmh": (A, 0.3),
    "solve_sylvester": (A, A, B),
    "solve_tridiagonal": (V[:, 1:], V + 5, V[:, :2], V),
    "tensordot": (A, B[0]),
}
# Parts of the paths of the kernels' launchers, and of the routines that stand in for them.
FORBIDDEN = (
    "/_cpu",
    "/backends/routines/",
    "/backends/attempts/",
    "/linalg/_linalg.py",
    "/linalg.py",
)


def converted(library, x):
    if isinstance(x, list):
        return [converted(library, one) for one in x]
    return to_library(library, x) if isinstance(x, np.ndarray) else x


@contextlib.contextmanager
def running_only(name):
    """Fail unless the block runs the definition of this function, and no kernel or routine."""
    seen, before = set(), sys.getprofile()
    sys.setprofile(lambda frame, event, _: seen.add(frame.f_code))
    try:
        yield
    finally:
        sys.setprofile(before)
    assert inspect.unwrap(getattr(cw.reference, name)).__code__ in seen, "no definition ran"
    files = {x.co_filename for x in seen if x.co_name != "__dir__"}  # The tracer lists names.
    assert not [x for x in files if any(part in x for part in FORBIDDEN)]


def assert_agrees(name, got):
    wanted = getattr(cw.linalg, name)(*ARGUMENTS[name])
    assert getattr(got, "_fields", None) == getattr(wanted, "_fields", None)
    for x, y in zip(parts(got), parts(wanted), strict=True):
        x = to_numpy(x)
        if name.startswith("eig") and "h" not in name:  # The values are in no fixed order.
            x, y = np.sort(abs(x)), np.sort(abs(y))
        assert_allclose(x, y, rtol=1e-9, atol=1e-12, strict=True)


def test_the_names_are_those_of_linalg_and_no_module_is_among_them():
    assert "reference" in cw.__all__
    assert cw.reference.__all__ == dir(cw.reference) == cw.linalg.__all__
    assert cw.reference.LinAlgError is cw.linalg.LinAlgError
    with pytest.raises(AttributeError, match=r"'cellwise\.reference' has no attribute 'inverse'"):
        _ = cw.reference.inverse


@pytest.mark.parametrize("name", NAMES)
def test_it_has_the_signature_of_linalg_and_the_text_of_its_definition(name):
    function = getattr(cw.reference, name)
    assert inspect.signature(function) == inspect.signature(getattr(cw.linalg, name))
    assert (function.__module__, function.__name__) == ("cellwise.reference", name)
    assert pickle.loads(pickle.dumps(function)) is function
    assert inspect.unwrap(function).__module__.startswith("cellwise.reference._")
    assert f"cw.reference.{name}(" in function.__doc__
    source = inspect.getsource(function)
    assert source.startswith(f"def {name}(")
    assert function.__doc__.splitlines()[0] in source


@pytest.mark.parametrize("name", NAMES)
def test_it_runs_its_definition_whatever_backend_is_chosen(name, new_plans):
    with cw.backend("cpu"), running_only(name):
        got = getattr(cw.reference, name)(*ARGUMENTS[name])
    assert_agrees(name, got)


@pytest.mark.parametrize("backend", ["cpu", "library"])
def test_a_kernel_or_a_routine_would_be_noticed(backend, new_plans):
    with pytest.raises(AssertionError, match="no definition"), running_only("inv"):
        cw.linalg.inv(A)
    new_plans()
    with pytest.raises(AssertionError, match="not"), running_only("inv"), cw.backend(backend):
        cw.reference.inv(A), cw.linalg.inv(A)


@pytest.mark.parametrize("name", NAMES)
def test_it_needs_only_the_main_namespace_and_keeps_the_device(name):
    with array_api_strict.ArrayAPIStrictFlags(enabled_extensions=()):
        got = getattr(cw.reference, name)(*(converted("strict", x) for x in ARGUMENTS[name]))
    assert {x.device for x in parts(got)} == {STRICT_DEVICE}
    assert_agrees(name, got)


def test_it_needs_no_core_and_is_made_on_first_use():
    code = """
        import sys, warnings
        sys.modules["cellwise._core"] = None
        warnings.simplefilter("error")
        import cellwise.reference
        print("cellwise.linalg" in sys.modules)
        from cellwise.reference import funmh, inv, matmul
        print(matmul(inv([[4.0]]), funmh([[4.0]], lambda w: 2 * w)))
    """
    assert run_python(code) == "False\n[[2.]]"


@pytest.mark.parametrize("x", [np.zeros((2, 2)), np.ones((2, 3)), [["a"]]])
def test_errors_are_those_of_linalg(x):
    errors = []
    for module in (cw.linalg, cw.reference):
        with pytest.raises((TypeError, ValueError)) as caught:
            module.inv(x)
        errors.append((caught.type, str(caught.value)))
    assert errors[0] == errors[1]
    assert cw.explain(cw.linalg.inv, A).backend == "cpu"  # The choice has not leaked.


@pytest.mark.parametrize("name", ["inv", "matmul", "matrix_norm", "matrix_power", "multi_dot"])
def test_out(name):
    out = np.empty_like(getattr(cw.linalg, name)(*ARGUMENTS[name]))
    assert getattr(cw.reference, name)(*ARGUMENTS[name], out=out) is out
    assert_agrees(name, out)


def test_torch_compile_keeps_the_choice_and_the_gradient():
    x = torch.tensor(A, requires_grad=True)
    step = torch.compile(lambda x: cw.reference.det(x), fullgraph=True, backend="aot_eager")
    step(x)
    with running_only("det"):
        got = step(x)
    got.sum().backward()
    assert_allclose(x.grad, np.linalg.det(A)[:, None, None] * np.linalg.inv(A).mT)


def test_a_function_as_an_argument_breaks_the_graph_and_keeps_the_choice(new_plans):
    step = torch.compile(lambda x: cw.reference.funmh(x, torch.sqrt), backend="eager")
    step(x := torch.tensor(A))
    with running_only("eigh"):
        root = step(x)
    assert_allclose(root @ root, A)


def test_jax_compiles_the_definition():
    with running_only("cross"):
        got = jax.jit(cw.reference.cross)(A, B)
    assert_agrees("cross", got)


@pytest.mark.parametrize("name", ["inv", "cond", "vector_norm"])
def test_dask_remembers_the_choice_until_it_computes(name, new_plans):
    options = {"p": 1} if name == "cond" else {}
    lazy = getattr(cw.reference, name)(da.from_array(A, chunks=(1, 2, 3)), **options)
    with running_only(name):
        got = lazy.compute(scheduler="synchronous")
    assert_allclose(got, getattr(cw.linalg, name)(A, **options))


def test_a_fused_function_may_call_it():
    fused = cw.fuse("a(n,n)")(
        lambda a: cw.reference.inv(a) * cw.reference.trace(a)[..., None, None]
    )
    assert_allclose(fused(A), np.linalg.inv(A) * np.linalg.trace(A)[:, None, None])


@pytest.mark.parametrize("name", ["qr", "vector_norm"])
def test_the_oracle_passes_it_although_numpy_sums_in_the_order_of_memory(name):
    cw.testing.check(name, getattr(cw.reference, name), xp=np, sizes=[9], dtypes=["float32"])
