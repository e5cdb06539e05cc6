"""One job for each way into the core. Each maps a batch of square cells to a batch of them."""

import numpy as np

import cellwise as cw


@cw.native(
    "a(n,n) -> y(n,n)",
    "for (int i = 0; i < n; ++i) for (int j = 0; j < n; ++j) y(i, j) = a(i, j) * a(j, i);",
)
def snippet(a):
    return a * a.mT


@cw.fuse("a(n,n)")
def fused(a):
    values, vectors = cw.linalg.eigh(a + a.mT)
    return cw.linalg.inv(a) @ vectors * values[..., None, :] + 1


JOBS = {
    "inv": cw.linalg.inv,
    "einsum": lambda x: cw.einsum("...ij,...kj->...ik", x, x, epilogue=cw.epilogues.silu),
    "native": snippet,
    "fused": fused,
}


@cw.native("x() -> y()", "y = x; for (int i = 0; i < 2000; ++i) y = y * y - x;")
def _slow_snippet(x): ...


_slow_fused = cw.fuse("a(n,n)")(lambda a: 1 / cw.linalg.cond(a))


def _endless(cell, count):
    """A huge batch that takes no memory, and whose cells differ so that no work is shared."""
    line = np.random.default_rng(0).random(count + np.prod(cell, dtype=int), "float32")
    cells = np.lib.stride_tricks.sliding_window_view(line, np.prod(cell, dtype=int))
    return cells[:count].reshape(count, *cell)


# Each takes many seconds, and hardly any memory.
LONG_JOBS = {
    "linalg": lambda: cw.linalg.cond(_endless((24, 24), 8_000_000)),
    "einsum": lambda: cw.einsum("ik,jk->ij", *[_endless((1_000_000,), 3000)] * 2),
    "native": lambda: _slow_snippet(_endless((), 20_000_000)),
    "fused": lambda: _slow_fused(_endless((24, 24), 8_000_000)),
}


def cells(count, n=3, dtype="float64", seed=0):
    return (np.random.default_rng(seed).random((count, n, n)) + n * np.eye(n)).astype(dtype)
