"""Finding a compiler, its errors, and the cache."""

import importlib.util
import os
import shutil
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cellwise as cw
from cellwise._runtime import _compiler
from tests.snippets.functions import named, saxpy
from tests.support.processes import run_python

INCREMENT = """
    import cellwise as cw
    print(cw.native("x() -> y()", "y = x + 1;")(lambda x: ...)(1.0))
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CELLWISE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"snippet": "y = x;\ny += oops;\n"}, "line 2 of the snippet of f .*\n    y \\+= oops;"),
        ({"snippet": "y = x;\ny = x(0, 1)"}, "line 2 of the snippet of f"),
        ({"snippet": "\n\ny(0, 1) = 1;"}, "line 3 of the snippet .*one index for each axis"),
        ({"snippet": "x(0) = 1;"}, "line 1 of the snippet"),
        ({"snippet": "y = cw::select(true, x, x);"}, "line 1 of the snippet .*select"),
        ({"header": "\nT g() { return oops; }"}, "line 2 of the header of f .*oops"),
        ({"adj_snippet": "\nadj_x += oops;"}, "line 2 of the adj_snippet of f .*oops"),
        ({"snippet": "y = x;", "signature": "x(2), y(2) -> ()"}, "line 1 of the snippet"),
        ({"snippet": "if (x(0) > 0) return 1;", "signature": "x(2) -> ()"}, "non-void"),
        ({"signature": "x[2] -> y()", "snippet": "", "adj_snippet": "adj_x[0] = 1;"}, "adj_snip"),
    ],
)
def test_a_compile_error_points_at_the_users_line(parts, message):
    defaults = {"signature": "x(2) -> y(2)", "snippet": "y = x;", "adj_snippet": ""}
    f = cw.native(**{**defaults, **parts})(named("f"))
    arguments = [np.ones(2)] * len(f._definition.inputs)

    def differentiate():
        y, pullback = f.vjp(*arguments, dim=1)
        pullback(y)

    with pytest.raises(RuntimeError, match=f"(?s){message}") as raised:
        differentiate()
    assert "error" in str(raised.value)


@pytest.mark.parametrize(
    ("field", "text", "message"),
    [
        ("snippet", "y = x * x", "1 .* lacks its last ;:\n    y = x \\* x"),
        ("snippet", "y = x;\ny += 1 // done;\n\n", "2 .* lacks its last ;"),
        ("snippet", "y = {}", "1 .* lacks its last ;"),
        ("snippet", "if (x > '}') {\ny = x;", "1 .* unbalanced {"),
        ("snippet", "y = x;\n}", "2 .* unbalanced }"),
        ("snippet", "{\ny = exp(x; }", "2 .* unbalanced \\("),
        ("snippet", "y = x; /* so", "1 .* comment that never ends"),
        ("header", "#define OPEN (\nstruct A { int a; }", "2 of the header .* lacks its last ;"),
        ("adj_snippet", "adj_x += adj_y", "1 of the adj_snippet .* lacks its last ;"),
    ],
)
def test_a_text_that_is_left_open_is_named(field, text, message):
    f = cw.native(**{"signature": "x() -> y()", "snippet": "", "adj_snippet": "", field: text})
    with pytest.raises(RuntimeError, match=f"^f: line {message}"):
        f(named("f")).vjp(1.0)[1](1.0)


def test_an_empty_batch_compiles_nothing(cache):
    f = cw.native("a(n,n), w[m] -> y(n,n)", "y = w[0] * cw::inv(a);", "adj_w[0] += 1;")(named("f"))
    y, pullback = f.vjp(np.zeros((0, 64, 64)), np.ones(2))
    adj_a, adj_w = pullback(y)
    assert (y.shape, adj_a.shape, adj_w.tolist()) == ((0, 64, 64), (0, 64, 64), [0, 0])
    assert not cache.exists()


@pytest.mark.parametrize(
    "obstacle",
    [
        "tempfile.tempdir = os.devnull",
        "resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))",
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))",
    ],
)
def test_files_that_cannot_be_written_are_not_a_missing_compiler(obstacle):
    code = f"""
        import os, resource, tempfile, warnings
        import cellwise as cw
        f = cw.native("x() -> y()", "y = x + 1;")(lambda x: x + 5)
        {obstacle}
        with warnings.catch_warnings(record=True) as caught:
            print(f(1.0), *(warning.message for warning in caught))
    """
    printed = run_python(code)
    assert printed.startswith("6.0 cellwise runs the much slower references")
    assert "files cannot be written in the temporary directory" in printed
    assert "no C++20 compiler" not in printed


def test_a_disk_that_fills_later_is_not_blamed_on_the_snippet(cache, tmp_path, monkeypatch):
    full = tmp_path / "c++"
    full.write_text(
        '#!/bin/sh\ncase "$*" in *-shared*) echo "ld: No space left on device"; exit 1;; esac\n'
        f'exec {shutil.which(_compiler.find().command[0])} "$@"\n'
    )
    full.chmod(0o700)
    monkeypatch.setenv("CXX", str(full))
    with pytest.raises(OSError, match=r"f cannot be compiled: .*No space left.*TMPDIR"):
        cw.native("x() -> y()", "y = x;")(named("f"))(1.0)


def test_an_error_in_a_used_function_is_told_as_its_own():
    g = cw.native("x() -> ()", "\nreturn oops;")(named("g"))
    with pytest.raises(RuntimeError, match=r"^f: line 2 of the snippet of g"):
        cw.native("x() -> ()", "return g(x);", uses=[g])(named("f"))(1.0)


def test_the_source_holds_both_passes():
    source = saxpy.source(np.ones(3, "float32"), 1)
    for part in ("using T = float;", "return 2 * x + y;", "adj_x += 2 * adj_ret;"):
        assert part in source


def test_racing_processes_and_a_truncated_entry(cache):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run_python, [INCREMENT] * 3)) == ["2.0"] * 3
    (entry,) = cache.iterdir()
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    size, written = entry.stat().st_size, entry.stat().st_ino
    assert run_python(INCREMENT) == "2.0"
    assert entry.stat().st_ino == written
    os.truncate(entry, size // 2)
    assert run_python(INCREMENT) == "2.0"
    assert entry.stat().st_size == size


def test_a_changed_header_or_compiler_is_noticed(cache, tmp_path, monkeypatch):
    path = tmp_path / "step.h"

    def step():
        return cw.native("-> y()", "y = STEP;", header=f'#include "{path}"')(named("f"))(dim=1)[0]

    for value in (1, 2):
        path.write_text(f"#ifndef STEP\n#define STEP {value}\n#endif\n")
        assert step() == value
    monkeypatch.setenv("CXX", f"{_compiler.find().command[0]} -DSTEP=3")
    assert step() == 3


def test_cxx_comes_first_and_no_shell_reads_it(tmp_path, monkeypatch):
    system = shutil.which(_compiler.find().command[0])
    odd = tmp_path / "my c++; $(touch made)"
    odd.write_text(f'#!/bin/sh\nexec {system} "$@"\n')
    odd.chmod(0o700)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CXX", str(odd))
    assert _compiler.find().command == (str(odd),)
    monkeypatch.setenv("CXX", "no-such-compiler; touch made")
    assert _compiler.find().command == ("c++",)
    assert not (tmp_path / "made").exists()


def test_with_no_compiler_the_reference_runs_and_warns_once():
    code = """
        import sys, warnings
        sys.modules["ziglang"] = None
        import cellwise as cw
        f = cw.native("x() -> y()", "y = x + 1;")(lambda x: x + 5)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            print(f(1.0), f([1.0])[0], len(caught), "no C++20 compiler" in str(caught[0].message))
        try:
            cw.native("x() -> y()", "y = x + 1;")(lambda x: ...)(1.0)
        except RuntimeError as error:
            print("cellwise[compiler]" in str(error))
    """
    assert run_python(code, PATH="", CXX=None).split() == ["6.0", "6.0", "1", "True", "True"]


OTHER_COMPILER = """
    import numpy as np, cellwise as cw
    from tests.snippets.functions import look_up, splat
    print(splat(np.ones((2, 3), "f4"), np.eye(3, dtype="f4")).radii.round(3))
    try:
        look_up(np.ones((2, 2)), [2], checked=True)
    except IndexError:
        print("caught")
"""


@pytest.mark.skipif(shutil.which("clang++") is None, reason="clang++ is not installed")
def test_clang():
    assert run_python(OTHER_COMPILER, CXX="clang++") == "[0.3 6.3]\ncaught"


@pytest.mark.skipif(importlib.util.find_spec("ziglang") is None, reason="an optional extra")
@pytest.mark.skipif(sys.platform != "linux", reason="it needs the system's SDK elsewhere")
def test_ziglang():
    assert run_python(OTHER_COMPILER, CXX=None, PATH="") == "[0.3 6.3]\ncaught"
    assert run_python(LARGE_LOCALS, CXX=None, PATH="").split() == ["True"] * 3


LARGE_LOCALS = """
    import numpy as np, cellwise as cw
    from concurrent.futures import ThreadPoolExecutor
    from cellwise._runtime._compiler import FRAME_LIMIT

    def call(n):
        body = (
            f"T m[{n}]; for (int i = 0; i < {n}; ++i) m[i] = x * (i % 2);"
            f"for (int i = 0; i < {n}; ++i) y += m[i] + m[{n} - 1 - i];"
        )
        return cw.native("x() -> y()", body)(lambda x: ...)(np.ones(40, "f4"))

    elements = FRAME_LIMIT // 4
    for n in (elements * 3 // 4, elements // 64):
        print(all(ThreadPoolExecutor().submit(call, n).result() == n))
    try:
        call(16 * elements)
    except RuntimeError as error:
        print(f"more than the limit of {FRAME_LIMIT} bytes of stack" in str(error))
"""


@pytest.mark.parametrize("compiler", [None, "clang++"])
def test_large_locals_run_as_scalars_or_are_refused(compiler):
    """Without clang++ the second case takes the next compiler."""
    assert run_python(LARGE_LOCALS, CXX=compiler).split() == ["True"] * 3
