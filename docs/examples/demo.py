"""A tour of cellwise, checked and timed against NumPy. `make demo` runs this."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import cellwise as cw

rng = np.random.default_rng(0)


def timed(function: Callable[[], Any], runs: int = 3) -> tuple[Any, float]:
    """The result, and the seconds of the quickest run."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return result, min(times)


def invert_a_volume() -> None:
    volume = rng.normal(size=(3, 3, 100, 100, 100))
    x = np.moveaxis(volume, (0, 1), (-2, -1))
    print(f"A million 3x3 matrices, stored with the matrix axes first: shape {x.shape}")
    print(cw.explain(cw.linalg.inv, x))

    inverse = cw.linalg.inv(x)
    print(f"\nThe first matrix:\n{x[0, 0, 0]}\nIts inverse:\n{inverse[0, 0, 0]}")

    def norm(a: np.ndarray) -> np.ndarray:
        return np.linalg.matrix_norm(a, ord=1)

    residual = norm(x @ inverse - np.eye(3)) / (norm(x) * norm(inverse))
    worst = residual.max() / (3 * np.finfo(x.dtype).eps)
    print(f"The worst residual of all is {worst:.2f} n*eps; the contract allows 30.")
    assert worst <= 30


def fail_in_one_cell() -> None:
    a = np.stack([2 * np.eye(3), np.ones((3, 3)), 4 * np.eye(3)])
    try:
        cw.linalg.solve(a, np.ones(3))
    except cw.LinAlgError as error:
        print(f"{error}\n.failed: {error.failed}\n.result:\n{error.result}")


def time_single_calls(elements: int = 500_000) -> None:
    print(f"{'float64':10}{'n':>3}{'matrices':>10}{'NumPy':>12}{'cellwise':>12}{'speed':>8}")
    for n in (3, 8, 32):
        count = elements // n**2
        a = rng.normal(size=(count, n, n))
        definite = a @ a.mT + np.eye(n)
        for name in ("inv", "cholesky", "eigvalsh"):
            expected, slow = timed(partial(getattr(np.linalg, name), definite))
            result, fast = timed(partial(getattr(cw.linalg, name), definite))
            np.testing.assert_allclose(result, expected, atol=1e-10)
            times = f"{slow * 1e3:9.1f} ms{fast * 1e3:9.1f} ms"
            print(f"{name:10}{n:3}{count:10,}{times}{slow / fast:7.1f}x")


def elastic_forces(rest: Any, moved: Any, mu: float, lam: float, xp: Any = np) -> tuple[Any, Any]:
    """Each tetrahedron's energy under Hencky's law, and the forces on three of its corners."""
    edges = (rest[..., 1:, :] - rest[..., :1, :]).mT
    bent = (moved[..., 1:, :] - moved[..., :1, :]).mT
    volume = xp.abs(xp.linalg.det(edges)) / 6
    deformation = xp.matmul(bent, xp.linalg.inv(edges))
    squares, axes = xp.linalg.eigh(xp.matmul(deformation, deformation.mT))
    strains = xp.log(squares) / 2
    stresses = 2 * mu * strains + lam * xp.sum(strains, axis=-1, keepdims=True)
    stress = xp.matmul(axes * stresses[..., None, :], axes.mT)
    energy = volume * xp.vecdot(stresses, strains) / 2
    return energy, -volume[..., None, None] * xp.linalg.solve(bent, stress)


def run_a_job_three_ways(count: int = 300_000) -> None:
    rest = np.eye(4, 3, -1) + rng.uniform(-0.1, 0.1, (count, 4, 3))
    inputs = rest, rest + rng.uniform(-0.1, 0.1, rest.shape), 1.0, 1.5
    print(f"The elastic energy and forces of {count:,} tetrahedra, by one function of NumPy code")
    print(f"with det, inv, eigh and solve: `elastic_forces` in {__file__}\n")
    expected, slow = timed(partial(elastic_forces, *inputs), runs=2)
    print(f"{'':50}{'time':>9}{'speed':>8}  differs from NumPy by")
    print(f"{'NumPy':50}{slow * 1e3:6.0f} ms")

    def show(way: str, function: Callable[..., Any]) -> None:
        results, fast = timed(partial(function, *inputs))
        error = np.max(
            [abs(x - y).max() / abs(y).max() for x, y in zip(results, expected, strict=True)]
        )
        print(f"{way:50}{fast * 1e3:6.0f} ms{slow / fast:7.1f}x  {error:.0e}")
        assert error < 1e-12

    with cw.accelerate():
        show("1. Unchanged, under cw.accelerate()", elastic_forces)

    xp = cw.array_namespace(rest)
    show("2. With xp = cw.array_namespace(rest)", partial(elastic_forces, xp=xp))

    fused = cw.fuse("rest(4,3), moved(4,3), mu(), lam()")(elastic_forces)
    _, first = timed(partial(fused, *inputs), runs=1)
    show("3. As one kernel, by cw.fuse", fused)
    print(f"\nThe first fused call took {first:.1f} s. What it compiles is kept on disk.")


if __name__ == "__main__":
    np.set_printoptions(precision=4, suppress=True)
    for title, step in [
        ("This installation", cw.show_config),
        ("Any layout, read in place", invert_a_volume),
        ("Failure stays in its cell", fail_in_one_cell),
        ("Single calls", time_single_calls),
        ("A whole job, three ways", run_a_job_three_ways),
    ]:
        print(f"\n== {title} ==\n")
        step()
