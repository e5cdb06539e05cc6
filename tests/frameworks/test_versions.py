"""The declared floors, and libraries that lack something that cellwise uses."""

import ast
import re
import tomllib
from pathlib import Path

import array_api_strict
import numpy as np
import pytest

import cellwise as cw
from cellwise.frameworks._versions import FLOORS, STANDARD
from tests.support.processes import run_python

ROOT = Path(__file__).parents[2]
SOURCES = sorted(Path(cw.__file__).parent.rglob("*.py"))

# What JAX documents, and has not changed in any supported release.
STABLE_JAX = re.compile(
    r"jax(\.(Array|ShapeDtypeStruct|checkpoint|config\.jax_enable_x64|custom_jvp|default_device"
    r"|default_matmul_precision|device_put|devices|jit|lax\.(linalg\..*|map|psum)"
    r"|config\.jax_default_device|dtypes\.float0|eval_shape"
    r"|lax\.(dynamic_slice_in_dim|dynamic_update_slice|fori_loop)"
    r"|local_devices|numpy(\..*)?|scipy\.linalg\..*|sharding\.(NamedSharding|PartitionSpec)"
    r"|__version__))?"
)
JAX_INTERNALS = {"aval", "avals_in", "module_context", "manual_axis_type", "vma", "def_partition"}


def test_the_floors_are_declared_in_the_extras_and_the_manual():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    manual = (ROOT / "docs/support.md").read_text().lower()
    floors = dict(x.split(">=") for x in project["dependencies"])
    for package, floor in FLOORS.items():
        (requirement,) = project["optional-dependencies"][package]
        assert requirement.endswith(f">={floor}")
    for package, floor in (floors | FLOORS).items():
        assert f"| {package} | {floor} |" in manual
    assert STANDARD in manual


@pytest.mark.parametrize("cuda", [12, 13])
def test_a_cuda_extra_brings_the_libraries_and_headers_that_cupy_needs(cuda):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = project["optional-dependencies"][f"cuda{cuda}"]
    assert requirements[0].startswith(f"cupy-cuda{cuda}x[ctk]>=")
    assert not any("==" in x for x in requirements)  # torch pins NVIDIA's packages itself.


def unstable_uses_of_jax(source):
    nodes = list(ast.walk(ast.parse(source)))
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    names = []
    for node in nodes:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute):
            if node.attr in JAX_INTERNALS:
                yield node.attr
            if node not in inner:
                names.append(ast.unparse(node))
    yield from (x for x in names if re.match(r"jax(lib)?\b", x) and not STABLE_JAX.fullmatch(x))


def test_one_module_holds_all_that_is_private_or_changing_in_jax():
    found = {path.name: [*unstable_uses_of_jax(path.read_text())] for path in SOURCES}
    assert found.pop("_jax_internals.py")
    assert {name: uses for name, uses in found.items() if uses} == {}
    planted = "from jax._src import core\nimport jaxlib\nkind.vma\njax.typeof(x)\njax.core.Tracer"
    assert len([*unstable_uses_of_jax(planted)]) == 5


def without(names, code):
    """Run code on a JAX in which cellwise does not find these names."""
    start = f"""
        import pkgutil, jax, jax.numpy as jnp, numpy as np, pytest, cellwise as cw
        from jax.sharding import AxisType, NamedSharding, PartitionSpec as P

        resolve = pkgutil.resolve_name
        pkgutil.resolve_name = lambda name: resolve(name + "_" * name.endswith({names!r}))
        la, x = cw.linalg, jnp.stack([2 * jnp.eye(2)] * 2)
        def sharded(kind, *spec):
            return jax.device_put(x, NamedSharding(jax.make_mesh((2,), ("i",), (kind,)), P(*spec)))
    """
    run_python(start + code, XLA_FLAGS="--xla_force_host_platform_device_count=2")


def test_a_jax_without_primitives_runs_eagerly_and_names_the_version_for_the_rest():
    code = """
        assert la.det(x).tolist() == [4, 4]
        assert cw.explain(la.det, x).backend == "cpu"
        assert la.vector_norm(la.matmul(x, x)) == 8
        assert isinstance(cw.array_namespace(x).linalg.inv(x), jax.Array)
        for call in (
            lambda: jax.jit(la.inv)(x),
            lambda: jax.vmap(la.matmul)(x, x),
            lambda: jax.grad(la.det)(x[0]),
            lambda: la.inv(sharded(AxisType.Auto, "i")),
        ):
            with pytest.raises(RuntimeError, match=r"needs jax.typeof, .* jax 0.8 and later"):
                call()
    """
    without(("typeof",), code)


def test_a_jax_without_sharding_interfaces_gathers_or_names_the_version():
    code = """
        assert jax.jit(la.det)(sharded(AxisType.Auto, "i")).tolist() == [4, 4]
        with pytest.raises(RuntimeError, match=r"explicit axes, .* jax 0.8 and later"):
            la.det(sharded(AxisType.Explicit, "i"))
    """
    without(("during_lowering", "reshard"), code)


def test_a_jax_that_is_too_old_for_anything_names_the_version():
    code = """
        for call in la.inv, la.trace, jax.jit(la.inv), lambda x: la.matmul(x, x):
            with pytest.raises(RuntimeError, match="jax 0.8 and later"):
                call(x)
    """
    without(("committed",), code)


@pytest.fixture
def old_standard():
    with array_api_strict.ArrayAPIStrictFlags(api_version="2023.12"):
        yield array_api_strict.asarray([[2.0, 0], [0, 4]])


@pytest.mark.parametrize("backend", ["reference", "library"])
@pytest.mark.parametrize("name", ["inv", "eigh", "svd", "eigvals"])
def test_an_old_standard_is_named(old_standard, backend, name):
    message = rf"{name}: this call needs version 2024.12 .* array_api_strict follows 2023.12"
    with cw.backend(backend), pytest.raises(RuntimeError, match=message):
        getattr(cw.linalg, name)(old_standard)


def test_an_old_standard_keeps_the_kernels_and_their_errors(old_standard):
    assert float(cw.linalg.det(old_standard)) == 8
    with pytest.raises(ValueError, match="square"):
        cw.linalg.det(old_standard[:1, :])
    with pytest.raises(cw.LinAlgError):
        cw.linalg.inv(old_standard * 0)


def test_a_function_that_a_library_lacks_is_named(monkeypatch):
    monkeypatch.delattr(array_api_strict, "where")
    with cw.backend("reference"), pytest.raises(RuntimeError, match=r"2024.12 .* has no where"):
        cw.linalg.inv(array_api_strict.asarray(np.eye(2)))
