"""What a block of cw.accelerate reaches, what it reports, and what it leaves behind."""

import ctypes
import itertools
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg
import torch
from numpy import einsum, matmul
from numpy.linalg import inv
from scipy.linalg import expm
from torch.linalg import det

import cellwise as cw
from cellwise.acceleration._detour import Detour
from tests.acceleration.comparing import normal, positive, regular
from tests.support.processes import run_python

A = regular(800, 3, 3)


def taken(report):
    return {name: row.taken for name, row in report.rows.items()}


def is_ours():
    """The two round differently."""
    return np.array_equal(inv(A), cw.linalg.inv(A))


def test_it_reaches_names_imported_before_it_and_other_threads():
    def work(_):
        inv(A), matmul(A, A), einsum("nij,nj->ni", A, A[:, 0]), expm(A), det(torch.tensor(A))

    with ThreadPoolExecutor(3) as pool:
        pool.submit(work, None).result()
        with cw.accelerate(1) as report:
            list(pool.map(work, range(12)))
    names = "numpy.linalg.inv numpy.matmul numpy.einsum scipy.linalg.expm torch.linalg.det"
    assert taken(report) == dict.fromkeys(names.split(), 12)


def call_pointer(function):
    offset = ctypes.c_ssize_t.from_address(id(type(function)) + 7 * 8).value  # tp_vectorcall_offset
    return ctypes.c_void_p.from_address(id(function) + offset).value


def state():
    pointers = [*map(call_pointer, (matmul, inv, einsum, det, torch.Tensor.__matmul__))]
    names = [dict(vars(x)) for x in (np.linalg._linalg, np.linalg._umath_linalg, torch.linalg)]
    return pointers, names, [*sys.meta_path], expm.__code__, scipy.linalg.inv.__dict__.copy()


def test_it_survives_an_exception_and_leaves_nothing_behind():
    before, inside = state(), []

    def fail():
        with cw.accelerate():
            inside.extend([is_ours(), state()])
            inv(0 * A)

    with pytest.raises(np.linalg.LinAlgError):
        fail()
    assert inside[0]
    assert all(x != y for x, y in zip(inside[1][0], before[0], strict=True))
    assert state() == before
    assert not is_ours()


def test_blocks_nest():
    with cw.accelerate() as outer:
        inv(A)
        with cw.accelerate(min_batch=10**30) as inner:
            assert not is_ours()
        assert is_ours()
    assert not is_ours()
    assert (taken(outer), taken(inner)) == ({"numpy.linalg.inv": 2}, {"numpy.linalg.inv": 0})
    assert outer.rows["numpy.linalg.inv"].left == {"too few cells": 1}


def test_blocks_may_end_in_any_order():
    first, second = cw.accelerate(), cw.accelerate()
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    assert is_ours()
    second.__exit__(None, None, None)
    assert not is_ours()


def test_blocks_may_open_and_close_while_other_threads_compute():
    wanted, tensor, done = inv(A), torch.tensor(A), threading.Event()

    def compute():
        rounds = 0
        while not done.is_set() or not rounds:
            for result in inv(A), scipy.linalg.inv(A), torch.linalg.inv(tensor).numpy():
                np.testing.assert_allclose(result, wanted, atol=1e-11)
            rounds += 1

    def toggle():
        for _ in range(150):
            with cw.accelerate(1):
                inv(A)

    before = state()
    with ThreadPoolExecutor(4) as pool:
        computing = [pool.submit(compute) for _ in range(2)]
        try:
            [x.result() for x in [pool.submit(toggle) for _ in range(2)]]
        finally:
            done.set()
        [x.result() for x in computing]
    assert state() == before


def test_ctrl_c_while_a_block_closes(monkeypatch):
    before, close, calls = state(), Detour.close, itertools.count()

    def interrupted(detour):
        close(detour)
        if next(calls) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Detour, "close", interrupted)
    with pytest.raises(KeyboardInterrupt), cw.accelerate():
        pass
    assert state() == before


def test_the_report():
    with cw.accelerate(2) as report:
        A @ A, A[0] @ A[0], A[1] @ A[1], A.astype(int) @ A.astype(int), np.linalg.pinv(A)
        assert taken(report) == {"numpy.matmul": 1, "numpy.linalg.pinv": 1}
    A @ A
    row = report.rows["numpy.matmul"]
    assert (row.taken, row.left) == (1, {"too few cells": 2, "no kernel for the dtype": 1})
    assert 0 < sum(x.seconds for x in report.rows.values()) < report.seconds
    heading, *lines, rest = str(report).splitlines()
    assert heading.split() == ["function", "taken", "left", "seconds", "why", "left"]
    (line,) = (x for x in lines if x.startswith("numpy.matmul"))
    assert line.split()[1:3] == ["1", "3"]
    assert line.endswith("too few cells (2); no kernel for the dtype (1)")
    assert rest.startswith("all other code")
    assert str(report) == str(report)


def test_cellwises_own_routes_do_not_come_back():
    a, tall = positive(70, 3, 3), normal(20, 5000, 3)

    def results():
        found = [cw.linalg.svdvals(tall), cw.linalg.svdvals(torch.tensor(tall)).numpy()]
        for backend in "library", "reference":
            with cw.backend(backend):
                found += [cw.linalg.inv(a), cw.linalg.sqrtmh(a), cw.einsum("nij,njk", a, a)]
        return found

    wanted = results()
    with cw.accelerate(1) as report:
        got = results()
    assert all(map(np.array_equal, got, wanted))
    assert report.rows == {}


def test_a_fused_function_is_traced_as_ever():
    function = cw.fuse("a(3,3)")(lambda a: np.einsum("...ij,...kj", np.linalg.inv(a) @ a, a))
    with cw.accelerate(1):
        np.testing.assert_allclose(function(A), A.mT, atol=1e-12)


@pytest.mark.parametrize(
    ("value", "error"), [(0, ValueError), (-3, ValueError), (2.5, TypeError), ("9", TypeError)]
)
def test_min_batch_is_checked_at_once(value, error):
    with pytest.raises(error, match="min_batch"):
        cw.accelerate(value)


def test_it_imports_no_host_and_reaches_those_imported_later():
    code = """
        import os, sys, warnings, numpy as np, cellwise as cw
        warnings.simplefilter("error", RuntimeWarning)
        a = np.random.default_rng(0).normal(size=(50, 3, 3))
        with cw.accelerate(1) as report:
            np.linalg.inv(a)
            print({"torch", "scipy", "jax"} & sys.modules.keys())
            from scipy.linalg import expm
            from torch import tensor, linalg
            expm(a), linalg.inv(tensor(a))
            if (child := os.fork()) == 0:
                with cw.accelerate(1) as own:
                    a @ a
                os._exit(own.rows["numpy.matmul"].taken)
        print(sorted(name for name, row in report.rows.items() if row.taken))
        print({type(sys.modules[x].__loader__).__name__ for x in ("torch", "scipy.linalg")})
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), "torch._dynamo" in sys.modules)
    """
    assert run_python(code).splitlines() == [
        "set()",
        "['numpy.linalg.inv', 'scipy.linalg.expm', 'torch.linalg.inv']",
        "{'SourceFileLoader'}",
        "1 False",
    ]


@pytest.mark.parametrize(
    ("package", "version", "others"),
    [(np, "3.0.0rc1", "torch.linalg.det"), (torch, "2.8.1+cpu", "numpy.linalg.inv")],
)
def test_an_unknown_release_is_named_once_and_left_out(package, version, others, monkeypatch):
    monkeypatch.setattr(package, "__version__", version)
    with pytest.warns(RuntimeWarning, match="made for") as caught, cw.accelerate(1) as report:
        inv(A), det(torch.tensor(A))
    assert [f"{package.__name__} {version}" in str(x.message) for x in caught] == [True]
    assert taken(report) == {others: 1}
    with cw.accelerate():  # A second warning would be an error.
        pass


def test_a_function_that_has_changed_is_named_and_the_others_stay():
    code = """
        import warnings, numpy as np, torch, cellwise as cw
        del torch._C._get_dispatch_stack_at
        ufuncs = np.linalg._umath_linalg
        ufuncs.det = lambda a, signature, det=ufuncs.det: det(a, signature=signature)
        a = np.random.default_rng(0).normal(size=(500, 3, 3))
        with warnings.catch_warnings(record=True) as caught, cw.accelerate() as report:
            np.linalg.det(a), np.linalg.inv(a), torch.linalg.svd(torch.tensor(a))
        print(*(str(x.message).split(",")[0] for x in caught), sep="\\n")
        print([report.rows[f"numpy.linalg.{x}"].taken for x in ("det", "inv")])
    """
    assert run_python(code).splitlines() == [
        "cellwise does not accelerate numpy.linalg._umath_linalg.det",
        f"cellwise does not accelerate torch {torch.__version__}: it lacks "
        "torch._C._get_dispatch_stack_at",
        "[0, 1]",
    ]


def test_without_the_core_it_says_so_and_changes_nothing():
    code = """
        import sys, warnings
        sys.modules["cellwise._core"] = None
        import numpy as np, cellwise as cw
        with warnings.catch_warnings(record=True) as caught, cw.accelerate(1) as report:
            print(np.linalg.det([[[2.0]]]), report.rows, len(caught), caught[0].message)
        print(cw.array_namespace([1.0]).linalg.svd([[2.0]], compute_uv=False, hermitian=True))
    """
    first, *_, last = run_python(code).splitlines()
    assert first.startswith("[2.] {} 1 cellwise accelerates nothing, as its core did not load")
    assert last == "[2.]"


def test_a_daemon_thread_may_be_inside_a_hook_at_exit():
    code = """
        import threading, time, numpy as np, cellwise as cw
        block = cw.accelerate()
        block.__enter__()
        def work(a):
            while True:
                np.linalg.inv(a) @ a
        for shape in (5000, 3, 3), (200, 200):
            a = np.random.default_rng(0).normal(size=shape)
            threading.Thread(target=work, args=[a], daemon=True).start()
        time.sleep(0.2)
        print("done")
    """
    assert run_python(code) == "done"


def test_worker_processes(tmp_path):
    """The initializer that the manual gives."""
    (script := tmp_path / "workers.py").write_text(
        """
import multiprocessing, numpy as np, cellwise as cw
def start():
    cw.accelerate().__enter__()
def is_ours(seed):
    a = np.random.default_rng(seed).normal(size=(800, 3, 3))
    return np.array_equal(np.linalg.inv(a), cw.linalg.inv(a))
if __name__ == "__main__":
    for initializer in None, start:
        with multiprocessing.get_context("spawn").Pool(1, initializer) as pool:
            print(*pool.map(is_ours, [0]))
"""
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["False", "True"]


def test_a_notebook(tmp_path):
    code = """
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        for cell in (
            "import numpy as np; a = np.ones((5000, 3, 3)); det = np.linalg.det",
            *("%load_ext cellwise", "det(a);", "det(a);", "%unload_ext cellwise", "det(a);"),
            *("%load_ext cellwise", "det(a);", "%unload_ext cellwise"),
        ):
            shell.run_cell(cell).raise_error()
    """
    lines = run_python(code, IPYTHONDIR=str(tmp_path)).splitlines()
    assert [x.split()[1] for x in lines if x.startswith("numpy.linalg.det")] == ["2", "1"]
