"""Real NVRTC: the kernels compile for old and new devices, and small cells stay in registers."""

import itertools
import re
from dataclasses import replace

import cupy
import pytest

import cellwise as cw
from benchmarks.fusion_functions import JOBS
from cellwise._engine._plan import forget_plans
from cellwise._runtime import _headers
from cellwise.backends.cuda import _compiler, _launcher
from tests.cuda import contractions, fused_loops
from tests.cuda.arrays import to_device
from tests.cuda.cases import NATIVE, Case
from tests.cuda.resources import resources
from tests.snippets import functions
from tests.support.cells import gaussian

ARCHITECTURES = ["sm_75", "sm_90", "sm_120"]


def local_memory(source, architecture):
    used = resources(source, architecture=architecture)
    return used.local + used.spilled


def small_cases():
    """Each operation once, and each family for every architecture, mostly at the hardest size."""
    families = {}
    for operation in NATIVE:
        families.setdefault(operation.kernel.family, []).append(operation.name)
    forms = itertools.cycle(
        [("float32", 4), ("float64", 4), ("complex64", 3), ("float64", 3), ("complex128", 4)]
    )
    for names in families.values():
        for i in range(max(len(names), len(ARCHITECTURES))):
            case = Case(names[i % len(names)], *next(forms), layout=["dense", "corner"][i % 2])
            if case.name in ("solve_sylvester", "expm") and case.dtype == "complex128":
                case = replace(case, n=3)  # At 4, their matrices need more than 255 registers.
            yield case, ARCHITECTURES[i % 3]


@pytest.mark.parametrize(("case", "architecture"), list(small_cases()), ids=str)
def test_small_cells_stay_in_registers(case, architecture):
    assert case.style() == "registers"
    assert local_memory(case.kernel().source, architecture) == 0


@pytest.mark.parametrize("name", ["inv", "cholesky", "solve_triangular"])
def test_teams_compile_and_index_their_rows_with_constants(name):
    case = Case(name, "float32", 9)
    assert case.style() == "team"
    source = case.kernel().source
    for architecture in ARCHITECTURES:
        local_memory(source, architecture)
    assert b".local" not in _compiler.compile_source(source, "compute_90")[0]


@pytest.mark.parametrize(
    ("case", "architecture"),
    list(itertools.product(contractions.KERNELS[:3], ARCHITECTURES)),
    ids=str,
)
def test_contractions_stay_in_registers(case, architecture):
    assert local_memory(case.source(), architecture) == 0


@pytest.mark.parametrize("architecture", ["sm_75", "sm_120"])
@pytest.mark.parametrize(("name", "n"), [("eigh", 12), ("lu_solve", 20)])
def test_teams_in_shared_memory_compile_for_other_devices(name, n, architecture):
    assert local_memory(Case(name, "complex64", n).kernel().source, architecture) == 0


def test_a_run_time_index_is_seen_as_a_stack_frame():
    source = """extern "C" __global__ void kernel(float* x, int i, int j) {
        float a[16];
        for (int k = 0; k < 16; ++k) a[k] = x[k];
        for (int k = 0; k < i; ++k) a[k % 16] += a[k * j % 16];
        x[0] = a[j];
    }"""
    assert local_memory(source, "sm_90") > 0


def test_subnormals_are_kept_and_nothing_is_fused_or_approximated():
    source = """extern "C" __global__ void kernel(float* x) {
        x[0] = sqrtf(x[1] * x[2] + x[3]) / x[4];
    }"""
    ptx = _compiler.compile_source(source, "compute_90")[0].decode()
    assert re.findall(r"(?:mul|add|fma|sqrt|div)\.\S*f32", ptx) == [
        f"{name}.rn.f32" for name in ["mul", "add", "sqrt", "div"]
    ]


def test_the_launch_header_compiles():
    source = """#include "cellwise/launch.hpp"
        extern "C" __global__ void kernel(unsigned* x) { *x = cw::launch::ceil_div(9, *x); }"""
    assert local_memory(_headers.inline(source), "sm_90") == 0


def test_an_error_points_into_the_source_that_has_it():
    source = '#line 1 "snippet"\n#include "cellwise/lu.hpp"\nint x = unknown;'
    with pytest.raises(_compiler.CompileError, match=r'snippet\(2\).*"unknown" is undefined'):
        _compiler.compile_source(_headers.inline(source), "sm_90")


def test_targets_for_devices_that_nvrtc_does_not_know():
    assert _compiler.architecture(86) == "sm_86"
    assert _compiler.architecture(130) == "compute_121"
    with pytest.raises(_compiler.CompileError, match=r"7\.0; cellwise\[cuda12\]"):
        _compiler.architecture(70)


def test_the_cache_covers_headers_and_architecture(monkeypatch, tmp_path):
    monkeypatch.setenv("CELLWISE_CACHE_DIR", str(tmp_path))
    compiled, compile_source = [], _compiler.compile_source
    monkeypatch.setattr(
        _compiler, "compile_source", lambda *given: compiled.append(1) or compile_source(*given)
    )

    def image(value, architecture):
        monkeypatch.setattr(_headers, "read", lambda name: f"constexpr int kValue = {value};")
        source = '#include "cellwise/a.hpp"\n__global__ void kernel(int* x) { *x = kValue; }'
        return _compiler.cached_image(_headers.inline(source), architecture)

    images = [image(1, "sm_90"), image(2, "sm_90"), image(1, "sm_75"), image(1, "sm_90")]
    assert len(compiled) == len(set(images)) == 3
    assert images[3] == images[0]


@pytest.mark.parametrize(
    ("function", "shapes", "architecture"),
    [
        (functions.quadratic, [(3, 3), (9, 3)], "sm_75"),
        (functions.splat, [(2, 3), (3, 3)], "sm_120"),
    ],
)
def test_snippets_stay_in_registers(function, shapes, architecture):
    passes = function.source(*(cupy.empty(shape, "float32") for shape in shapes)).split("// The ")
    for text in passes[1:]:
        assert local_memory(_headers.inline(f"// {text}"), architecture) == 0


def test_the_whole_api_of_snippets_compiles():
    calls = [f"{name}(x) + {name}f(x)" for name in ["sqrt", "lgamma", "round", "exp2", "acosh"]]
    calls += ["pow(x, 2) + min(tid, 1) + rsqrt(x) + isinf(x) + M_PI * NAN + int64_t(abs(x))"]
    calls += ["cw::det(cw::cholesky(cw::polar(a).P)) + cw::svd(a).S[0] + cw::svdvals(a)[0]"]
    calls += ["cw::solve(a, cw::eigh(a).eigenvalues)[0] + atomic_add(n, 0, 1)"]
    f = cw.native("x(), a(2,2), mut n[1]:int64 -> ()", f"return {' + '.join(calls)};")
    arrays = cupy.empty(5), cupy.empty((2, 2)), cupy.empty(1, "int64")
    local_memory(_headers.inline(f(functions.named("f")).source(*arrays)), "sm_90")


def test_a_snippet_that_does_not_return_is_an_error():
    f = cw.native("x() -> ()", "if (x > 0) return x;")(functions.named("f"))
    with pytest.raises(RuntimeError, match="missing return"):
        f(cupy.empty(3))


@pytest.mark.parametrize(
    ("name", "architecture"), list(zip(JOBS, itertools.cycle(ARCHITECTURES), strict=False))
)
def test_fused_functions_compile_and_small_ones_stay_in_registers(name, architecture):
    job = JOBS[name]
    source = cw.fuse(job.signature)(job.function).source(*map(to_device, job.inputs(23)))
    kernels = [_headers.inline(f"// {text}") for text in source.split("// The kernel ")[1:]]
    used = [local_memory(kernel, architecture) for kernel in kernels]
    assert len(used) == 1 + (name == "diffusion")
    assert name not in ("splat", "neo_hookean", "snow", "mimo", "normals") or used == [0]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_loops_gathers_and_their_gradients_stay_in_registers(machine, monkeypatch, architecture):
    machine.real_cubins, sources, launch = False, set(), _launcher.Module.launch
    monkeypatch.setattr(
        _launcher.Module, "launch", lambda self, *x: sources.add(self.source) or launch(self, *x)
    )
    forget_plans()  # A job lists its launches only once.
    start, xs, a = map(to_device, fused_loops.sequences((40,), 9))
    fused_loops.newton(start, start)
    fused_loops.recurrence.vjp(start, xs, a)[1]((start, xs))
    corners, weight = to_device(fused_loops.triangles(40, 900)), start[:, 0]
    fused_loops.area.vjp(to_device(gaussian((900, 3))), corners, weight)[1](weight)
    assert any("cuda::sum(" in x for x in sources)
    assert {local_memory(source, architecture) for source in sources} == {0}
