"""The main job, checked and timed against NumPy. `make demo` runs this."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import cellwise as cw

rng = np.random.default_rng(0)


def seconds(function: Callable[..., Any], *arrays: np.ndarray) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        function(*arrays)
        times.append(time.perf_counter() - start)
    return min(times)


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


def compare_with_numpy(elements: int = 2_000_000) -> None:
    print(f"{'float64':10}{'n':>3}{'matrices':>10}{'NumPy':>12}{'cellwise':>12}{'ratio':>8}")
    for n in (2, 3, 4, 8, 32):
        count = elements // n**2
        a, b = rng.normal(size=(count, n, n)), rng.normal(size=(count, n, 1))
        jobs = {"inv": [a], "solve": [a, b], "det": [a], "cholesky": [a @ a.mT + np.eye(n)]}
        for name, arrays in jobs.items():
            ours, theirs = getattr(cw.linalg, name), getattr(np.linalg, name)
            sample = [x[:100] for x in arrays]
            np.testing.assert_allclose(ours(*sample), theirs(*sample), rtol=1e-6, atol=1e-9)
            slow, fast = seconds(theirs, *arrays), seconds(ours, *arrays)
            times = f"{slow * 1e3:9.1f} ms{fast * 1e3:9.1f} ms"
            print(f"{name:10}{n:3}{count:10,}{times}{slow / fast:7.1f}x")


if __name__ == "__main__":
    np.set_printoptions(precision=4, suppress=True)
    for title, step in [
        ("This installation", cw.show_config),
        ("Any layout, read in place", invert_a_volume),
        ("Failure stays in its cell", fail_in_one_cell),
        ("Speed", compare_with_numpy),
    ]:
        print(f"\n== {title} ==\n")
        step()
